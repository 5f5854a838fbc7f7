"""rasterio writes the inputs, and judges what we write."""

import json
import shutil
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import msgspec
import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.rpc import RPC

from smmseg import io
from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Image
from smmseg.metadata import Metadata

pytestmark = pytest.mark.filterwarnings(
    "ignore::rasterio.errors.NotGeoreferencedWarning", "ignore:Use `@` matmul"
)

GREY = np.random.default_rng(0).integers(1, 255, (40, 50), "u1")
KEPT = GREY > 60
UTM = Affine(30, 0, 5e5, 0, -30, 4e6)
TAGS = {
    33550: (30.0, 30.0, 0.0),
    33922: (0.0, 0.0, 0.0, 5e5, 4e6, 0.0),
    34735: (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633),
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(pixels=GREY, name="a.tif", **options):
    bands = pixels.reshape(-1, *pixels.shape[-2:])
    options = {"driver": "GTiff", "crs": "EPSG:32633", "transform": UTM} | options
    count, height, width = bands.shape
    size = {"width": width, "height": height, "count": count, "dtype": bands.dtype}
    with rasterio.open(name, "w", **size, **options) as file:
        file.write(bands)
    return name


def position(name):
    with rasterio.open(name) as file:
        return file.crs, file.transform, file.tags().get("AREA_OR_POINT", "Area")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"transform": Affine(24, 18, 5e5, 18, -24, 4e6)},
        {"crs": "EPSG:4326", "transform": Affine(1 / 3600, 0, 13.1, 0, -1 / 3600, 52.7)},
        {"crs": "EPSG:32633+5773"},
        {"crs": "+proj=laea +lat_0=47 +lon_0=11 +ellps=GRS80"},
        {"crs": "+proj=ob_tran +o_proj=longlat +o_lat_p=39 +lon_0=18 +R=6371229"},
        {"crs": None},
        {"PROFILE": "BASELINE", "TFW": "YES"},
        {"name": "a.jp2", "driver": "JP2OpenJPEG", "REVERSIBLE": "YES", "QUALITY": 100},
        {"name": "a.png", "driver": "PNG"},
        {"driver": "COG"},
    ],
    ids=str,
)
def test_outputs_lie_exactly_on_their_source(options):
    image = io.read_image(source := save(**options))
    assert_array_equal(image.values[0], GREY)
    io.write_labels(output := f"labels{io.label_suffix(image.geometry)}", GREY % 3, image.geometry)
    assert position(output) == position(source)
    header = image.geometry.header
    assert msgspec.json.decode(msgspec.json.encode(header), type=io.Header) == header


@pytest.mark.parametrize("samples", ["Area", "Point"])
def test_placement_and_crops_are_those_of_gdal(samples):
    with rasterio.open(save(transform=UTM * Affine.rotation(20)), "r+") as file:
        file.update_tags(AREA_OR_POINT=samples)
    part = io.read_image("a.tif").cropped(np.s_[2:, 7:])
    io.write_image("b.tif", part)
    with rasterio.open("a.tif") as whole, rasterio.open("b.tif") as cut:
        assert_allclose(part.geometry.placement.matrix @ (1, 3, 1), (*whole.xy(3, 10), 1), 1e-13)
        assert_allclose(cut.xy(1, 3), whole.xy(3, 10), 1e-13)
        assert cut.tags()["AREA_OR_POINT"] == samples


def test_control_points_and_rpcs_follow_a_crop():
    points = [GroundControlPoint(r, c, 5e5 + c, 4e6 - r) for r, c in ((0, 0), (0, 50), (40, 0))]
    unit = [1.0] + [0.0] * 19
    rpcs = RPC(0, 1, 50, 1, unit, unit, 20, 20, 10, 1, unit, unit, 25, 25)
    image = io.read_image(save(transform=None, gcps=points, rpcs=rpcs))
    io.write_image("b.tif", image.cropped(np.s_[2:, 7:]))
    with rasterio.open("b.tif") as file:
        (first, *_), system = file.gcps
        assert (first.row, first.col, first.x, system) == (-2, -7, 5e5, "EPSG:32633")
        assert (file.rpcs.line_off, file.rpcs.samp_off) == (18, 18)


def test_a_corrected_placement_is_what_is_written():
    image = io.read_image(save())
    place = image.geometry.placement
    moved = replace(place, matrix=place.matrix + np.outer((12, -3, 0), (0, 0, 1)))
    for grid in (image.geometry, Geometry(GREY.shape, (30, 30))):
        io.write_image("b.tif", replace(image, geometry=replace(grid, placement=moved)))
        assert position("b.tif")[:2] == ("EPSG:32633", Affine.translation(12, -3) * UTM)


@pytest.mark.parametrize(
    ("crs", "size", "metres"),
    [("EPSG:4326", 1e-3, (111.41, 55.83)), ("EPSG:2263", 10, (3.048, 3.048)), (None, 7, (7, 7))],
)
def test_spacing_is_in_metres(crs, size, metres):
    source = save(crs=crs, transform=Affine(size, 0, 10, 0, -size, 60))
    assert io.read_image(source).geometry.spacing == pytest.approx(metres, 1e-3)


def test_points_are_reprojected_and_those_out_of_reach_are_infinite():
    found = io.reproject_points([[15, 15, 16], [0, 95, 0]], "EPSG:4326", "EPSG:32633")
    assert_allclose(found[:, 0], (5e5, 0), atol=1e-6)
    assert np.isfinite(found).all(axis=0).tolist() == [True, False, True]
    assert io.same_crs("EPSG:32633", CRS.from_epsg(32633).to_wkt())


@pytest.mark.parametrize("compress", ["none", "lzw", "deflate", "zstd", "lerc"])
@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_all_that_calibrates_the_values_is_kept(compress, interleave):
    bands = np.where([KEPT, GREY < 200], GREY.astype("i2"), -9999)
    save(bands, nodata=-9999, compress=compress, interleave=interleave)
    with rasterio.open("a.tif", "r+") as file:
        file.scales, file.offsets, file.units = (2.75e-5, 1), (-0.2, 0), ("W/m²", None)
        file.descriptions = "red & <blue>", "NIR"
        file.update_tags(SENSOR="OLI", TIFFTAG_COPYRIGHT="© someone")
        file.update_tags(2, WAVELENGTH="865", STATISTICS_MEAN="3")
    frames = io.read_frames("a.tif")
    assert [image.metadata.bands[0].name for image in frames.images] == ["red & <blue>", "NIR"]
    assert_array_equal([image.valid for image in frames.images], bands > 0)
    io.write_frames("b.tif", frames.images, like=frames)
    with rasterio.open("a.tif") as source, rasterio.open("b.tif") as copy:
        for name in (
            "nodata",
            "scales",
            "offsets",
            "units",
            "descriptions",
            "compression",
            "interleaving",
        ):
            assert getattr(copy, name) == getattr(source, name), name
        assert source.tags().items() <= copy.tags().items()
        assert copy.tags(2) == {"WAVELENGTH": "865"}
        assert_array_equal(copy.read(), bands)


def test_band_files_stack_with_their_names():
    for name in ("red", "nir"):
        with rasterio.open(save(name=f"{name}.tif"), "r+") as file:
            file.descriptions = [name]
            file.update_tags(SENSOR="OLI", BAND=name)
    images = [io.read_image(name) for name in ("red.tif", save(), "nir.tif")]
    values = np.concatenate([image.values for image in images])
    io.write_image("b.tif", Image(values, images[0].geometry, metadata=Metadata.stacked(images)))
    with rasterio.open("b.tif") as file:
        assert file.descriptions == ("red", None, "nir") and "BAND" not in file.tags()


def with_mask(**options):
    with rasterio.Env(**options), rasterio.open(save(), "r+") as file:
        file.write_mask(KEPT)


def sparse():
    shape = {"width": 50, "height": 40, "count": 1, "dtype": "int16", "nodata": -5}
    tiles = {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True}
    with rasterio.open("a.tif", "w", transform=UTM, **shape, **tiles) as file:
        file.write(GREY[:16, :32], 1, window=((0, 16), (0, 32)))


GAPS = {
    "LERC": lambda: save(np.where(KEPT, GREY, np.nan).astype("f4"), nodata=np.nan, compress="lerc"),
    "sidecar nodata": lambda: save(GREY * KEPT, nodata=0, PROFILE="BASELINE"),
    "alpha": lambda: save(np.stack([GREY, ~GREY, GREY, KEPT * np.uint8(255)])),
    "mask page": lambda: with_mask(GDAL_TIFF_INTERNAL_MASK=True),
    "mask file": lambda: with_mask(GDAL_TIFF_INTERNAL_MASK=False),
    "sparse": sparse,
}


@pytest.mark.parametrize("kind", GAPS)
def test_missing_pixels_are_those_of_gdal_in_and_out(kind):
    GAPS[kind]()
    io.write_image("b.tif", image := io.read_image("a.tif"))
    for name in ("a.tif", "b.tif"):
        with rasterio.open(name) as file:
            assert_array_equal(file.dataset_mask() > 0, image.valid)
    assert 0.2 < image.valid.mean() < 0.9


def test_a_land_cover_map_keeps_class_zero_and_its_colours():
    with rasterio.open(save(np.where(KEPT, GREY % 2, 255).astype("u1"), nodata=255), "r+") as file:
        file.write_colormap(1, {0: (0, 0, 200), 1: (9, 99, 0)})
    io.write_labels("b.tif", io.read_labels("a.tif"))
    frames = io.read_frames("a.tif", labels=True)
    io.write_frames("c.tif", frames.images, frames, labels=True)
    for name in ("b.tif", "c.tif"):
        with rasterio.open("a.tif") as source, rasterio.open(name) as copy:
            assert (copy.nodata, copy.colormap(1)) == (255, source.colormap(1))
            assert_array_equal(copy.read(), source.read())
    assert_array_equal(io.read_image("a.tif").values[1][KEPT], GREY[KEPT] % 2 * 99)


def test_stale_sidecars_go_with_the_file_that_they_described():
    grid = io.read_image(save()).geometry
    io.write_labels("b.tif", np.ones(GREY.shape, int), grid)
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open("b.tif", "r+") as file:
        file.build_overviews([2])
    assert Path("b.tif.ovr").exists()
    io.write_labels("b.tif", np.full(GREY.shape, 2), grid)
    with rasterio.open("b.tif") as file:
        assert file.nodata == 0 and (file.read(1, out_shape=(20, 25)) == 2).all()


def test_statistics_beside_a_picture_do_not_make_it_a_map():
    io.write_image("a.png", GREY)
    with rasterio.open("a.png") as file:
        file.stats()
    assert Path("a.png.aux.xml").exists() and io.read_image("a.png").metadata == Metadata()


def test_a_mask_must_lie_at_the_same_place_on_the_map():
    geometry = io.read_image(save()).geometry
    near, far = (Affine.translation(east, 0) * UTM for east in (0.001, 30))
    for options in (
        {"transform": near},
        {"crs": "EPSG:32633+5773"},
        {"crs": None, "transform": None},
    ):
        assert io.conform(io.read_image(save(**options)), geometry).geometry is geometry
    for options in ({"transform": far}, {"crs": "EPSG:32634"}):
        with pytest.raises(InputError, match=r"another grid.*500015.*EPSG:32633"):
            io.conform(io.read_image(save(**options)), geometry)


def geo_tags(tags):
    return [(code, "H" if code == 34735 else "d", len(v), v, True) for code, v in tags.items()]


def test_georeferenced_pages_are_all_read_and_stay_in_place():
    pages = np.stack([GREY, ~GREY])
    sensor = (42112, "s", 0, '<GDALMetadata><Item name="SENSOR">OLI</Item></GDALMetadata>', True)
    tifffile.imwrite("a.tif", pages, photometric="minisblack", extratags=[*geo_tags(TAGS), sensor])
    frames = io.read_frames("a.tif")
    io.write_frames("b.tif", [page.cropped(np.s_[2:, 1:]) for page in frames.images], frames)
    assert_array_equal(tifffile.imread("b.tif"), pages[:, 2:, 1:])
    assert position("b.tif")[:2] == ("EPSG:32633", UTM * Affine.translation(1, 2))
    with rasterio.open("b.tif") as file:
        assert file.tags()["SENSOR"] == "OLI"


@pytest.mark.parametrize(
    "tags",
    [
        TAGS,
        TAGS | {34735: (1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 2, 3072, 0, 1, 32633)},
        {34735: TAGS[34735], 34264: (24, 18, 0, 5e5, 18, -24, 0, 4e6, 0, 0, 0, 0, 0, 0, 0, 1)},
    ],
    ids=["area", "point", "rotated"],
)
def test_tags_stored_in_format_1_mean_what_gdal_reads_in_their_file(tags):
    tifffile.imwrite("a.tif", GREY, extratags=geo_tags(tags))
    stored = json.dumps({"type": "tiff", "geo": tags, "nodata": "255"})
    header = msgspec.json.decode(stored, type=io.Header)
    grid = Geometry(GREY.shape, (30, 30), header=header, placement=header.placement(GREY.shape))
    io.write_image("b.tif", Image(GREY[None], grid).cropped(np.s_[2:, 1:]))
    system, transform, samples = position("a.tif")
    assert position("b.tif") == (system, transform * Affine.translation(1, 2), samples)
    assert io.read_image("b.tif").metadata.nodata == 255


@pytest.mark.parametrize(
    "options", [{}, {"name": "a.jp2", "driver": "JP2OpenJPEG", "QUALITY": 100}]
)
def test_a_truncated_raster_is_refused_quietly(options, capfd):
    path = Path(save(**options))
    path.write_bytes(path.read_bytes()[:-600])
    with pytest.raises(InputError, match="truncated"):
        io.read_image(path)
    assert capfd.readouterr() == ("", "")


def vrt(*sources, name="a.vrt"):
    bands = "".join(
        f'<VRTRasterBand dataType="{kind}" band="{number}"><SimpleSource>'
        f'<SourceFilename relativeToVRT="1">{source}</SourceFilename>'
        "</SimpleSource></VRTRasterBand>"
        for number, (source, kind) in enumerate(zip(sources, ("Byte", "UInt16"), strict=False), 1)
    )
    place = "<SRS>EPSG:32633</SRS><GeoTransform>5e5,30,0,4e6,0,-30</GeoTransform>"
    Path(name).write_text(
        f'<VRTDataset rasterXSize="50" rasterYSize="40">{place}{bands}</VRTDataset>'
    )
    return name


def test_a_vrt_joins_local_files():
    image = io.read_image(vrt(save(), save(GREY * np.uint16(9), "b.tif")))
    assert_array_equal(image.values, [GREY, GREY * np.uint16(9)])
    assert image.geometry.placement.crs == "EPSG:32633"
    assert [path.name for path in io.source_files("a.vrt")] == ["a.vrt", "a.tif", "b.tif"]
    Path("b.tif").unlink()
    with pytest.raises(InputError, match=r"b\.tif' is not a file"):
        io.read_image("a.vrt")
    with pytest.raises(InputError, match="among its own sources"):
        io.read_image(vrt("a.vrt"))


@pytest.fixture
def server():
    """Yield the address of a web server on this machine, and the requests that reach it."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

        do_HEAD = do_GET  # noqa: N815

        def log_request(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}", requests
        running.shutdown()


@pytest.mark.parametrize("prefix", ["", "/vsicurl/"])
def test_a_url_in_a_file_is_never_fetched(server, prefix):
    address, requests = server
    remote = vrt(f"{prefix}{address}/a.tif", name="remote.vrt")
    shutil.copy(remote, f"{save()}.msk")
    for name in (remote, vrt(remote), "a.tif"):
        with pytest.raises(InputError, match="downloads nothing"):
            io.read_image(name)
    with pytest.raises(InputError, match="not a coordinate system"):
        io.same_crs(f"{address}/crs", "EPSG:4326")
    assert not requests


@pytest.mark.parametrize("prefix", ["", "/vsicurl/"])
def test_gdal_itself_is_offline_wherever_a_url_may_hide(server, prefix):
    from smmseg.io.formats.maps.offline import offline

    address, requests = server
    with offline(), pytest.raises(rasterio.RasterioIOError):
        rasterio.open(vrt(f"{prefix}{address}/a.tif")).read()
    assert not requests
