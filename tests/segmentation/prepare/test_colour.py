import numpy as np
import pytest
from skimage.color import rgb2lab

from smmseg.image import Image
from smmseg.segmentation import segment
from smmseg.segmentation.prepare.colour import in_colour_space
from smmseg.settings import SegmentSettings

RGB = np.random.default_rng(0).integers(0, 256, (3, 20, 30), np.uint8)
RGB[:, 0, :3] = 0, 5, 255


def lab(values):
    return in_colour_space(Image.from_array(values, channel_axis=0, colour=True), "lab").values


@pytest.mark.parametrize(
    "stored",
    [RGB, RGB * np.uint16(257), (RGB * np.uint16(257)).astype(">u2"), RGB / 255, RGB * 1.0],
    ids=["8-bit", "16-bit", "big-endian", "float to 1", "float to 255"],
)
def test_lab_agrees_with_scikit_image(stored):
    np.testing.assert_allclose(lab(stored), rgb2lab(RGB, channel_axis=0), atol=0.05)


def test_missing_pixels_do_not_change_the_others():
    values = RGB / 255
    values[:, -1, :2] = np.nan, np.inf
    np.testing.assert_array_equal(lab(values)[:, :-1], lab(RGB / 255)[:, :-1])


@pytest.mark.parametrize(("channels", "space"), [(1, "lab"), (2, "lab"), (3, "rgb")])
def test_other_images_pass_through(channels, space):
    image = Image.from_array(RGB[:channels], channel_axis=0, colour=channels == 3)
    assert in_colour_space(image, space) is image


def test_classes_are_ordered_by_lightness():
    blue, grey, green = (0, 0, 255), (130, 130, 130), (0, 220, 0)
    stripes = np.array([[green, blue, grey]], np.uint8).repeat(12, 0).repeat(12, 1)
    image = Image.from_array(stripes, channel_axis=-1, colour=True)
    labels = segment(image, SegmentSettings(classes=3, color_space="lab")).labels
    assert labels[6, 6::12].tolist() == [3, 1, 2]
