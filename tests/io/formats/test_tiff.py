import msgspec
import numpy as np
import PIL.Image
import pytest
import tifffile

from smmseg.errors import InputError
from smmseg.image import Image
from smmseg.io import (
    Header,
    conform,
    read_frames,
    read_image,
    read_labels,
    write_frames,
    write_image,
    write_labels,
)

RNG = np.random.default_rng(0)
GREY = RNG.integers(1, 256, (6, 9), "u1")
SIZES = {"T": 5, "Z": 3, "C": 2, "S": 3, "Y": 6, "X": 9}


@pytest.fixture
def save(tmp_path):
    def save(pixels, name="a.tif", **options):
        tifffile.imwrite(tmp_path / name, pixels, **{"photometric": "minisblack"} | options)
        return tmp_path / name

    return save


def geo_tags(east=500_000.0, epsg=32633):
    return [
        (33550, "d", 3, (30.0, 30.0, 0.0)),
        (33922, "d", 6, (0.0, 0.0, 0.0, east, 4e6, 0.0)),
        (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, epsg)),
        (34737, "s", 0, "UTM|"),
    ]


def tags_of(path, *codes):
    with tifffile.TiffFile(path) as file:
        return [file.pages[0].tags.valueof(code) for code in codes]


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lzw", "predictor": True},
        {"tile": (16, 16), "bigtiff": True},
        {"byteorder": ">"},
    ],
)
def test_storage_does_not_change_the_values(save, options):
    values = read_image(save(GREY.astype("u2") * 3, **options)).values
    assert values.dtype == np.uint16 and np.array_equal(values[0] / 3, GREY)


@pytest.mark.parametrize(
    ("options", "shape", "colour"),
    [
        ({}, (1, 3, 6, 9), False),
        ({"photometric": "rgb", "planarconfig": "separate"}, (3, 6, 9), True),
        ({"planarconfig": "separate"}, (3, 6, 9), False),
        ({"imagej": True, "metadata": {"axes": "CYX"}}, (3, 6, 9), False),
        ({"ome": True, "metadata": {"axes": "ZYX"}}, (1, 3, 6, 9), False),
    ],
)
def test_axes_come_from_metadata(save, options, shape, colour):
    image = read_image(save(RNG.integers(0, 256, (3, 6, 9), "u1"), **options))
    assert (image.values.shape, image.colour) == (shape, colour)


def test_appended_pages_are_slices_and_thumbnails_are_not(save):
    for page in (GREY, ~GREY, GREY[::3, ::3]):
        path = save(page, append=True)
    assert np.array_equal(read_image(path).values[0], [GREY, ~GREY])


def test_ambiguous_files_are_refused(save):
    with pytest.raises(InputError, match="which axes"):
        read_image(save(np.zeros((2, 5, 6, 9), "u1")))
    with pytest.raises(InputError, match="time series of 5"):
        read_image(save(np.zeros((5, 6, 9), "u1"), imagej=True, metadata={"axes": "TYX"}))
    save(GREY, "b.tif")
    with pytest.raises(InputError, match="2 separate images"):
        read_image(save(GREY[:, 1:], "b.tif", append=True))


def test_min_is_white_inverts_images_but_not_labels(save):
    path = save(GREY, photometric="miniswhite")
    assert np.array_equal(read_image(path).values, [255 - GREY])
    assert np.array_equal(read_labels(path).values, [GREY])


def test_an_imagej_lookup_table_is_not_colour(save):
    table = RNG.integers(0, 2**16, (3, 256), "u2")
    path = save(GREY, imagej=True, colormap=table, photometric="palette")
    assert np.array_equal(read_image(path).values, [GREY])


def test_zero_is_data_unless_it_is_nodata(save):
    pixels = np.where(GREY > 50, GREY, 0)
    assert read_image(save(pixels)).valid is None
    assert np.array_equal(
        read_image(save(pixels, extratags=[(42113, "s", 0, "0")])).valid, GREY > 50
    )


@pytest.mark.parametrize(
    "options",
    [
        {
            "imagej": True,
            "resolution": (2, 4),
            "metadata": {"axes": "ZYX", "unit": "um", "spacing": 3},
        },
        {
            "description": "ImageJ=1.5\nimages=3\nslices=3\nunit=µm\nspacing=3\n".encode(),
            "resolution": (2, 4),
            "metadata": None,
        },
        {
            "ome": True,
            "metadata": {
                "axes": "ZYX",
                "PhysicalSizeX": 0.5,
                "PhysicalSizeY": 0.25,
                "PhysicalSizeZ": 3,
            },
        },
    ],
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_spacing_is_read_and_kept(save, tmp_path, options, dtype):
    geometry = read_image(save(np.stack([GREY] * 3), **options)).geometry
    write_labels(tmp_path / "labels.tif", np.ones(geometry.shape, int), geometry)
    write_image(
        tmp_path / "maps.tif", Image(RNG.random((4, *geometry.shape)).astype(dtype), geometry)
    )
    for name in ("a.tif", "labels.tif", "maps.tif"):
        kept = read_image(tmp_path / name).geometry
        assert (kept.shape, kept.unit) == ((3, 6, 9), "mm")
        assert kept.spacing == pytest.approx((3e-3, 0.25e-3, 0.5e-3))


def test_georeferencing_is_kept_and_survives_json(save, tmp_path):
    geometry = read_image(source := save(GREY, extratags=geo_tags())).geometry
    write_labels(output := tmp_path / "labels.tif", GREY % 3, geometry)
    assert tags_of(output, 33550, 33922, 34735, 34737) == tags_of(
        source, 33550, 33922, 34735, 34737
    )
    assert msgspec.json.decode(msgspec.json.encode(geometry.header), type=Header) == geometry.header


def test_a_crop_stays_at_its_place_on_the_map(save, tmp_path):
    part = read_image(save(GREY, extratags=geo_tags())).cropped(np.s_[2:5, 1:])
    write_image(output := tmp_path / "part.tif", part)
    assert tags_of(output, 33922) == [(0, 0, 0, 500_030, 4e6 - 60, 0)]
    assert np.array_equal(tifffile.imread(output), GREY[2:5, 1:])


def test_nodata_is_never_a_value_that_a_valid_pixel_has(save, tmp_path):
    geometry = read_image(save(GREY, extratags=[(42113, "s", 0, "0")])).geometry
    write_image(output := tmp_path / "b.tif", Image((GREY % 2).astype("f4")[None], geometry))
    assert read_image(output).valid is None


def test_a_mask_must_lie_at_the_same_place_on_the_map(save):
    geometry = read_image(save(GREY, extratags=geo_tags())).geometry
    for tags in (geo_tags(500_000.001), []):
        assert conform(read_image(save(GREY, extratags=tags)), geometry).geometry is geometry
    for tags in (geo_tags(500_030.0), geo_tags(epsg=32634)):
        with pytest.raises(InputError, match=r"another grid.*500015.*EPSG:32633"):
            conform(read_image(save(GREY, extratags=tags)), geometry)


@pytest.mark.parametrize("flavour", ["imagej", "ome", "shaped"])
@pytest.mark.parametrize(
    ("axes", "count", "shape"),
    [
        ("TYX", 5, (1, 6, 9)),
        ("ZYX", 3, (1, 6, 9)),
        ("CYX", 2, (1, 6, 9)),
        ("YXS", 3, (1, 6, 9)),
        ("ZYXS", 3, (3, 6, 9)),
        ("TZCYX", 5, (2, 3, 6, 9)),
    ],
)
def test_frames_come_back_in_their_layout(save, tmp_path, flavour, axes, count, shape):
    pixels = RNG.integers(0, 256, [SIZES[axis] for axis in axes], "u1")
    photometric = "rgb" if "S" in axes else "minisblack"
    frames = read_frames(
        save(pixels, metadata={"axes": axes}, photometric=photometric, **{flavour: True})
    )
    assert [image.values.shape for image in frames.images] == [shape] * count
    write_frames(output := tmp_path / "b.tif", frames.images, like=frames)
    assert np.array_equal(tifffile.imread(output), pixels)
    assert read_frames(output).kind == frames.kind


def test_each_band_keeps_its_own_gaps_and_its_name(save, tmp_path):
    names = '<GDALMetadata><Item name="DESCRIPTION" sample="0">red</Item></GDALMetadata>'
    bands = np.dstack([GREY * (GREY > 99), GREY * (GREY < 200)])
    tags = [*geo_tags(), (42113, "s", 0, "0"), (42112, "s", 0, names)]
    frames = read_frames(save(bands, planarconfig="contig", extratags=tags))
    assert np.array_equal([image.valid for image in frames.images], [GREY > 99, GREY < 200])
    write_frames(output := tmp_path / "b.tif", frames.images, like=frames)
    assert np.array_equal(tifffile.imread(output), bands)
    assert tags_of(output, 42112, 42113) == [names, "0"]


def test_imagej_labels_and_timing_come_back(save, tmp_path):
    metadata = {"Labels": ["é", "b"], "finterval": 0.5, "Info": "lens"}
    frames = read_frames(
        save(np.stack([GREY, ~GREY]), imagej=True, metadata={"axes": "TYX", **metadata})
    )
    write_frames(output := tmp_path / "b.tif", frames.images, like=frames)
    with tifffile.TiffFile(output) as file:
        assert {key: file.imagej_metadata[key] for key in metadata} == metadata


@pytest.mark.parametrize("compression", ["group3", "group4", "tiff_ccitt"])
def test_fax_pages_are_decoded_whole(tmp_path, compression):
    pages = np.random.default_rng(0).random((2, 200, 900)) < 0.2
    first, second = map(PIL.Image.fromarray, pages)
    first.save(tmp_path / "a.tif", compression=compression, append_images=[second], save_all=True)
    assert np.array_equal(read_image(tmp_path / "a.tif").values[0], pages)
