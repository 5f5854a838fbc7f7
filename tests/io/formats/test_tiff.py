from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile
from PIL.PngImagePlugin import PngInfo
from rasterio.errors import NotGeoreferencedWarning

from smmseg.errors import InputError
from smmseg.image import Image
from smmseg.io import (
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


def test_nodata_is_never_a_value_that_a_valid_pixel_has(save, tmp_path):
    geometry = read_image(save(GREY, extratags=[(42113, "s", 0, "0")])).geometry
    write_image(output := tmp_path / "b.tif", Image((GREY % 2).astype("f4")[None], geometry))
    assert read_image(output).valid is None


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


def test_one_pixel(save):
    assert read_image(save(np.uint8([[7]]))).values.tolist() == [[[7]]]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-3.40282e+38", np.finfo("f4").min),
        ("-1.#QNAN", np.nan),
        ("-1.#INF", -np.inf),
        ("-9999,5", -9999.5),
    ],
)
@pytest.mark.parametrize("pages", [1, 2])
def test_nodata_however_it_is_spelt(save, tmp_path, text, value, pages):
    pixels = np.where(GREY > 50, GREY, value).astype("f4")
    image = read_image(save(np.stack([pixels] * pages), extratags=[(42113, "s", 0, text)]))
    write_image(output := tmp_path / "b.tif", image)
    for valid in (image.valid, read_image(output).valid):
        assert (valid == (GREY > 50)).all()


def test_a_mask_page_is_read_by_others_without_complaint(tmp_path, caplog):
    write_image(path := tmp_path / "a.tif", Image.from_array(GREY % 2).masked(GREY > 50))
    assert np.array_equal(tifffile.imread(path), GREY % 2 * (GREY > 50)) and not caplog.records
    with pytest.warns(NotGeoreferencedWarning), rasterio.open(path) as file:
        assert np.array_equal(file.read_masks(1) > 0, GREY > 50)


@pytest.mark.parametrize(
    ("stored", "kept"), [(None, 1), ("lzw", 5), ("zlib", 8), ("zstd", 50000), ("jpeg", 8)]
)
def test_compression_is_kept_unless_it_is_lossy(save, tmp_path, stored, kept):
    write_image(output := tmp_path / "b.tif", image := read_image(save(GREY, compression=stored)))
    with tifffile.TiffFile(output) as file:
        assert file.pages[0].compression == kept
        assert np.array_equal(file.asarray(), image.values[0])


@pytest.mark.parametrize("reference", [{}, {"imagej": True}])
def test_imagej_value_calibration_follows_the_values(save, tmp_path, reference):
    calibration = {"cf": 0, "c0": -32768.0, "c1": 0.5, "vunit": "counts"}
    image = read_image(save(GREY, imagej=True, metadata=calibration))
    grid = read_image(save(GREY, "b.tif", **reference)).geometry
    write_image(output := tmp_path / "c.tif", replace(image, geometry=grid))
    with tifffile.TiffFile(output) as file:
        assert calibration.items() <= file.imagej_metadata.items()


def test_an_electron_microscope_keeps_its_settings(save, tmp_path):
    text = b"[Scan]\r\nPixelWidth=2.5e-009\r\n"
    write_image(
        output := tmp_path / "b.tif", read_image(save(GREY, extratags=[(34682, "s", 0, text)]))
    )
    with tifffile.TiffFile(output) as file:
        assert file.fei_metadata == {"Scan": {"PixelWidth": 2.5e-9}}


@pytest.mark.parametrize("source", ["tif", "jpg", "png"])
@pytest.mark.parametrize("target", ["tif", "jpg", "png"])
def test_a_camera_keeps_its_exif_and_xmp(tmp_path, source, target):
    xmp = b'<x:xmpmeta tiff:Orientation="6"><Camera:Irradiance>1.5</Camera:Irradiance></x:xmpmeta>'
    exif = PIL.Image.Exif()
    exif.update({271: "MicaSense", 274: 6, 50714: (4800,) * 4, 700: xmp})
    exif.update({34665: {33434: 0.25}, 34853: {1: "N", 2: (47.0, 30.0, 1.5)}})
    notes = PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", xmp)
    path = tmp_path / f"a.{source}"
    PIL.Image.fromarray(GREY).save(path, exif=exif.tobytes(), xmp=xmp, pnginfo=notes)
    write_image(output := tmp_path / f"b.{target}", read_image(path))
    with PIL.Image.open(output) as picture:
        kept = picture.getexif()
        assert (kept[271], kept[50714], kept.get(274, 1)) == ("MicaSense", (4800,) * 4, 1)
        assert kept.get_ifd(34665)[33434] == 0.25 and kept.get_ifd(34853)[2] == (47, 30, 1.5)
        assert picture.info["xmp"] == xmp.replace(b'"6"', b'"1"')
    assert np.allclose(read_image(output).values, read_image(path).values, atol=12)


def test_ome_lengths_in_any_unit(save):
    sizes = {"X": (5, "Å"), "Y": (250, "pm"), "Z": (0.003, "µm")}
    metadata = {f"PhysicalSize{a}": size for a, (size, _) in sizes.items()}
    metadata |= {f"PhysicalSize{a}Unit": unit for a, (_, unit) in sizes.items()}
    stack = np.stack([GREY] * 3)
    grid = read_image(save(stack, ome=True, metadata={"axes": "ZYX", **metadata})).geometry
    assert grid.unit == "mm" and np.allclose(grid.spacing, (3e-6, 0.25e-6, 0.5e-6), atol=0)
    del metadata["PhysicalSizeZ"]
    grid = read_image(save(stack, ome=True, metadata={"axes": "ZYX", **metadata})).geometry
    assert grid.unit is None and grid.spacing == pytest.approx((5, 2.5, 5))


def ome_set(save, files, described="in every file"):
    """Write planes, (channel, slice, *GREY), as files that each hold the listed ones."""
    planes = RNG.integers(0, 256, (2, 3, *GREY.shape), "u1")
    links = "".join(
        f'<TiffData FirstC="{c}" FirstZ="{z}" IFD="{page}" PlaneCount="1">'
        f'<UUID FileName="{n}.ome.tif">urn:uuid:{n}</UUID></TiffData>'
        for n, held in enumerate(files)
        for page, (c, z) in enumerate(held)
    )
    start = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'
    image = (
        '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8" SizeX="9" '
        'SizeY="6" SizeC="2" SizeZ="3" SizeT="1" PhysicalSizeX="2" PhysicalSizeY="2" '
        f'PhysicalSizeZ="2"><Channel Name="DAPI"/><Channel Name="GFP"/>{links}</Pixels></Image>'
    )
    inner = image if described == "in every file" else '<BinaryOnly MetadataFile="a.ome"/>'
    paths = [
        save(
            np.stack([planes[plane] for plane in held]),
            f"{n}.ome.tif",
            description=f'{start} UUID="urn:uuid:{n}">{inner}</OME>',
            metadata=None,
        )
        for n, held in enumerate(files)
    ]
    paths[0].with_name("a.ome").write_text(f"{start}>{image}</OME>")
    return planes, paths


@pytest.mark.parametrize("described", ["in every file", "in a companion"])
def test_each_file_of_an_ome_set_is_its_own_planes(save, described):
    planes, paths = ome_set(save, [[(c, z) for z in range(3)] for c in range(2)], described)
    paths[0].unlink()
    image = read_image(paths[1])
    assert np.array_equal(image.values, planes[1:]) and image.geometry.spacing == (2e-3,) * 3
    assert [band.name for band in image.metadata.bands] == ["GFP"]
    planes, paths = ome_set(save, [[(c, z) for c in range(2)] for z in range(3)], described)
    assert np.array_equal(read_image(paths[2]).values, planes[:, 2])


def test_an_ome_recording_that_was_cut_by_size_is_read_whole(save):
    every = [(c, z) for c in range(2) for z in range(3)]
    planes, paths = ome_set(save, [every[:4], every[4:]])
    assert np.array_equal(read_image(paths[0]).values, planes)
    paths[1].unlink()
    with pytest.raises(InputError, match=r"planes .* are missing"):
        read_image(paths[0])


def test_ome_channels_keep_their_names_and_wavelengths(save, tmp_path):
    channels = {"Name": ["DAPI", "GFP"], "EmissionWavelength": [461.0, 509.0]}
    path = save(np.stack([GREY] * 2), ome=True, metadata={"axes": "CYX", "Channel": channels})
    write_image(output := tmp_path / "b.tif", read_image(path))
    with tifffile.TiffFile(output) as file:
        assert 'Name="GFP"' in file.ome_metadata and 'Wavelength="509.0"' in file.ome_metadata
