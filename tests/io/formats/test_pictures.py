import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from PIL.PngImagePlugin import PngInfo

from smmseg.errors import InputError
from smmseg.io import read_image, read_labels, read_mask, write_image

RNG = np.random.default_rng(0)
GREY = RNG.integers(1, 256, (6, 9), "u1")
RGB = RNG.integers(1, 256, (6, 9, 3), "u1")
VALID = np.arange(54).reshape(6, 9) % 5 > 0
LABELS = (np.arange(54).reshape(6, 9) % 3).astype("u1")


def saved(path, pixels, **options):
    PIL.Image.fromarray(pixels).save(path, **options)
    return path


@pytest.mark.parametrize("suffix", ["png", "bmp", "ppm", "webp", "tif"])
def test_colour_pictures_keep_their_values(tmp_path, suffix):
    image = read_image(saved(tmp_path / f"a.{suffix}", RGB, lossless=True))
    assert image.colour and image.valid is None
    assert np.array_equal(np.moveaxis(image.values, 0, -1), RGB)


def test_the_content_decides_the_format(tmp_path):
    assert np.array_equal(read_image(saved(tmp_path / "a.jpg", GREY, format="PNG")).values, [GREY])


def test_grey_stored_as_rgb_is_one_channel(tmp_path):
    image = read_image(saved(tmp_path / "a.png", np.dstack([GREY] * 3)))
    assert np.array_equal(image.values, [GREY]) and not image.colour


def test_16_bit_colour_keeps_its_low_byte(tmp_path):
    (path := tmp_path / "a.png").write_bytes(imagecodecs.png_encode(RGB.astype("u2") + 1024))
    assert np.array_equal(np.moveaxis(read_image(path).values, 0, -1) - 1024, RGB)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("pixels", [GREY, RGB])
def test_alpha_is_validity_not_a_channel(tmp_path, suffix, pixels):
    image = read_image(saved(tmp_path / f"a.{suffix}", np.dstack([pixels, VALID.astype("u1")])))
    assert len(image.values) == np.atleast_3d(pixels).shape[-1]
    assert np.array_equal(image.valid, VALID)


def test_a_transparent_value_is_invalid(tmp_path):
    image = read_image(saved(tmp_path / "a.png", GREY * VALID, transparency=0))
    assert np.array_equal(image.valid, VALID)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_agrees_with_pillow(tmp_path, suffix, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    with PIL.Image.open(saved(tmp_path / "oracle.png", GREY, exif=exif)) as picture:
        shown = np.asarray(PIL.ImageOps.exif_transpose(picture))
    image = read_image(saved(tmp_path / f"a.{suffix}", GREY, exif=exif))
    assert np.array_equal(image.values[0], shown) and image.geometry.shape == shown.shape


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_becomes_rgb(tmp_path, suffix):
    PIL.Image.new("CMYK", (8, 8), (200, 100, 0, 51)).save(path := tmp_path / f"a.{suffix}")
    assert np.allclose(read_image(path).values[:, 4, 4], (44, 124, 204), atol=2)


@pytest.mark.parametrize("suffix", ["png", "tif", "gif", "bmp"])
def test_a_palette_gives_colours_to_images_and_indices_to_labels(tmp_path, suffix):
    colours = np.array([[9, 9, 9], [128, 0, 0], [0, 128, 0]], "u1")
    picture = PIL.Image.fromarray(LABELS)
    picture.putpalette(colours.tobytes())
    picture.save(path := tmp_path / f"a.{suffix}")
    assert np.array_equal(np.moveaxis(read_image(path).values, 0, -1), colours[LABELS])
    assert np.array_equal(read_labels(path).values, [LABELS])


@pytest.mark.parametrize(
    "content", [b"P5\n# note\n3 2\n2\n\0\1\2\2\1\0", b"P2\n3 2\n1000\n0 1 2\n2 1 0\n"]
)
def test_pgm_labels_are_not_rescaled(tmp_path, content):
    (path := tmp_path / "a.pgm").write_bytes(content)
    assert read_labels(path).values.tolist() == [[[0, 1, 2], [2, 1, 0]]]


@pytest.mark.parametrize("suffix", ["png", "pbm", "tif", "bmp"])
def test_one_bit_masks_are_zero_and_one(tmp_path, suffix):
    path = saved(tmp_path / f"a.{suffix}", VALID)
    assert np.array_equal(read_labels(path).values, [VALID])
    assert np.array_equal(read_mask(path).values, [VALID])


def test_colour_coded_labels_get_one_number_each(tmp_path):
    colours = np.array([[0, 0, 0], [0, 255, 0], [255, 0, 0]], "u1")
    assert np.array_equal(read_labels(saved(tmp_path / "a.png", colours[LABELS])).values, [LABELS])


def test_an_animation_is_not_cut_to_its_first_frame(tmp_path):
    path = saved(
        tmp_path / "a.png", GREY, save_all=True, append_images=[PIL.Image.fromarray(~GREY)]
    )
    with pytest.raises(InputError, match="animation"):
        read_image(path)


def test_odd_metadata_does_not_make_a_picture_damaged(tmp_path):
    picture, notes = PIL.Image.fromarray(np.full((8, 8), 99, "u1")), PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "history " * 2**18, zip=True)
    picture.save(tmp_path / "a.png", pnginfo=notes)
    for name, block in {"b.jpg": bytes(20), "c.jpg": b"II*\0\xff\xff\0\0", "d.png": b"MM"}.items():
        picture.save(tmp_path / name, exif=b"Exif\0\0" + block, dpi=(72, 72))
    for path in sorted(tmp_path.iterdir()):
        write_image(tmp_path / "copy.jpg", image := read_image(path))
        assert (image.values == 99).all()
