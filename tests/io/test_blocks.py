"""Reading and writing by blocks gives what reading and writing whole does."""

import pickle
import tracemalloc

import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from smmseg import io
from smmseg.errors import InputError, OutputError
from smmseg.geometry import Geometry, Placement
from smmseg.image import Image
from smmseg.io.formats.tiff import writing
from smmseg.tiling import tiles

RNG = np.random.default_rng(0)
VALUES = RNG.integers(0, 9, (3, 4, 2, 45, 70), "u1")  # Time, slices, channels, rows, columns.
PLANE, RGB = VALUES[0, 0, 0], np.moveaxis(VALUES[:, 0, 0] % 5, 0, -1)
UTM = Placement(np.array([[0, 30, 5e5], [-30, 0, 4e6], [0, 0, 1.0]]), "EPSG:32633")
TILED = {"tile": (16, 32), "compression": "zlib"}


def tiff(pixels, **options):
    return lambda: tifffile.imwrite("a.tif", pixels, **{"photometric": "minisblack"} | options)


def ours(name, values, **grid):
    geometry = Geometry(values.shape[1:], (1.0,) * (values.ndim - 1), **grid)
    return lambda: io.write_image(name, Image(values, geometry).masked(values[0] != 3))


FILES = {
    "tiles": tiff(PLANE, **TILED, extratags=[(42113, "s", 0, "3")]),
    "strips": tiff(PLANE, rowsperstrip=7, compression="lzw"),
    "one strip": tiff(PLANE.astype("u2"), byteorder=">"),
    "colour": tiff(RGB, photometric="rgb", **TILED),
    "grey as colour": tiff(np.dstack([PLANE] * 3), photometric="rgb", **TILED),
    "colour in a corner": tiff(np.where(np.indices(RGB.shape)[0] < 44, 7, RGB), photometric="rgb"),
    "hyperstack": tiff(VALUES, imagej=True, metadata={"axes": "TZCYX"}),
    "OME": tiff(VALUES, ome=True, metadata={"axes": "TZCYX"}, **TILED),
    "turned": tiff(PLANE, extratags=[(274, "H", 1, 6)]),
    "mask page": ours("a.tif", VALUES[0, 0]),
    "map": ours("a.tif", VALUES[0, 0], placement=UTM),
    "NIfTI": ours("a.nii", VALUES[0, :2].astype("f4"), world=np.diag([2.0, 3, 4, 1])),
    "Zarr": ours("a.zarr", VALUES[0, :2].astype("f4")),
    "PNG": lambda: PIL.Image.fromarray(RGB).save("a.png"),
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_series(path):
    raster = io.read_frames(path).source
    return io.Frames(raster.frames(), "frame", raster)


def content(path):
    return path.read_bytes() if path.is_file() else [*map(content, sorted(path.iterdir()))]


def assert_same(found, expected):
    valid = np.ones(expected.geometry.shape, bool) if expected.valid is None else expected.valid
    assert_array_equal(valid if found.valid is None else found.valid, valid)
    assert found.valid is not None or valid.all()
    assert_array_equal(found.values[:, valid], expected.values[:, valid], strict=True)
    assert found.colour == expected.colour
    if expected.geometry.placement:
        assert_allclose(found.geometry.placement.matrix, expected.geometry.placement.matrix)


@pytest.mark.parametrize("kind", FILES)
def test_any_box_is_that_part_of_the_whole(kind, tmp_path):
    FILES[kind]()
    (path,) = tmp_path.iterdir()
    frames = read_series(path).images
    source = pickle.loads(pickle.dumps(io.open_image(path)))
    layout = source.layout
    assert (layout.frames, layout.channels, *layout.geometry.shape) == (
        len(frames),
        *frames[0].values.shape,
    )
    assert (source.chunks is None) == (kind in ("turned", "NIfTI", "PNG"))
    for box in [*source.boxes(2000)[-3:], np.s_[1:3, 5:6, -40:][-len(layout.geometry.shape) :]]:
        assert_same(source.read(box, frame=-1), frames[-1].cropped(box))
    assert (
        sum(np.prod(source.geometry.cropped(box).shape) for box in source.boxes(500))
        == frames[0].values[0].size
    )


@pytest.mark.parametrize("kind", ["tiles", "colour", "map", "PNG"])
def test_a_label_map_has_the_same_numbers_in_every_box(kind, tmp_path):
    FILES[kind]() if kind != "map" else ours("a.tif", PLANE[None].astype("f4"), placement=UTM)()
    (path,) = tmp_path.iterdir()
    box = np.s_[20:22, 3:9]
    found = io.open_image(path, labels=True).read(box)
    assert_array_equal(found.values, io.read_labels(path).cropped(box).values, strict=True)


@pytest.mark.parametrize("step", [1, 4, (3, 7)])
def test_an_overview_holds_the_means_of_valid_pixels_at_their_place(step, monkeypatch):
    FILES["map"]()
    monkeypatch.setattr("smmseg.io.blocks.boxes._VALUES", 600)
    image, found = io.read_image("a.tif"), io.open_image("a.tif").overview(step)
    rows, columns = np.broadcast_to(step, 2)
    for row, column in np.ndindex(found.geometry.shape):
        cell = np.s_[row * rows : (row + 1) * rows, column * columns : (column + 1) * columns]
        valid = image.valid[cell]
        assert found.valid is None or found.valid[row, column] == (valid.mean() >= 0.5)
        if valid.any():
            assert found.values[1, row, column] == pytest.approx(
                image.values[1][cell][valid].mean()
            )
    centre = (1.5 * rows - 0.5, 2.5 * columns - 0.5, 1)
    assert_allclose(found.geometry.placement.matrix @ (1, 2, 1), UTM.matrix @ centre)


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("kind", FILES)
def test_blocks_in_any_order_give_the_same_bytes(kind, tiled, tmp_path, monkeypatch):
    FILES[kind]()
    if tiled:
        monkeypatch.setattr(writing, "_LARGE_PAGE", 0)
        monkeypatch.setattr(writing, "_TILE", 32)
    (path,) = tmp_path.iterdir()
    source, series = io.open_image(path), read_series(path)
    io.write_frames(whole := path.with_stem("whole"), series.images, series)
    with io.create_image(blocks := path.with_stem("blocks"), source.layout) as sink:
        for frame in range(source.layout.frames):
            for tile in reversed(list(tiles(source.geometry.whole, 3000 if frame else 900, 0))):
                pickle.loads(pickle.dumps(sink)).write(
                    tile.own, source.read(tile.own, frame), frame
                )
    assert content(blocks) == content(whole)
    assert_same(read_series(blocks).images[-1], series.images[-1])
    assert set(tmp_path.iterdir()) == {path, whole, blocks}


def test_a_large_calibrated_page_is_tiled(monkeypatch):
    monkeypatch.setattr(writing, "_LARGE_PAGE", 999)
    io.write_image("a.tif", Image(PLANE[None], Geometry(PLANE.shape, (0.5, 0.25), "mm")))
    source = io.open_image("a.tif")
    assert (source.chunks, source.geometry.spacing) == ((512, 512), (0.5, 0.25))


def test_nothing_is_left_of_an_unfinished_image(tmp_path):
    layout, half = io.Layout(Geometry((4, 6), (1, 1)), 1, "u1"), np.ones((1, 2, 6))
    with pytest.raises(OutputError, match="do not cover"), io.create_image("a.tif", layout) as sink:
        sink.write(np.s_[:2, :], half)
    with pytest.raises(InputError, match="shape"), io.create_image("a.tif", layout) as sink:
        sink.write(np.s_[:3, :], half)
    assert not list(tmp_path.iterdir())


def test_a_large_map_is_copied_in_a_fraction_of_its_size():
    layout = io.Layout(Geometry((9000, 9000), (30, 30), placement=UTM), 1, "u2")
    tracemalloc.start()
    with io.create_image("a.tif", layout, labels=True) as sink:
        for box in sink.boxes(2**20):
            sink.write(box, np.full((1, *layout.geometry.cropped(box).shape), box[0].start, "u2"))
    source = io.open_image("a.tif")
    last = source.read(source.boxes(2**20)[-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < layout.nbytes / 2 and (last.values == 8192).all()
    with rasterio.open("a.tif") as file:
        assert (file.nodata, file.block_shapes, file.crs) == (0, [(512, 512)], UTM.crs)
        assert file.read(1, window=((1023, 1025), (0, 1))).tolist() == [[0], [1024]]
