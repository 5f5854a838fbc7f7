import numpy as np
import pytest

from smmseg.image import Image
from smmseg.io import label_colours
from smmseg.report.overlay import overlay


def drawn(values, labels, **geometry):
    return np.moveaxis(overlay(Image.from_array(values, **geometry), labels).values, 0, -1)


def test_a_volume_is_drawn_alike_however_it_is_stored():
    labels = np.ones((16, 32, 16), np.uint8)
    labels[:, :, 12:], labels[12:, :, :12] = 2, 3  # Superior, and right.
    world = np.diag([2.0, 1, 2, 1])
    plain = drawn(labels * 50.0, labels, world=world)
    stored = labels.transpose(2, 0, 1)[::-1]
    turned = world[:, [2, 0, 1, 3]] * [-1, 1, 1, 1]
    assert np.array_equal(drawn(stored * 50.0, stored, world=turned), plain)

    side = len(plain)
    assert plain.shape == (side, 3 * side, 3)  # The grid is a cube in millimetres.
    coronal = plain[:, side : 2 * side]
    top, lower_left, lower_right = coronal[30, 30], coronal[-30, 30], coronal[-30, -30]
    assert lower_left.sum() < top.sum() < lower_right.sum()


def test_a_huge_picture_gets_a_bounded_overlay():
    labels = np.broadcast_to(np.arange(9000) // 3000 + 1, (4500, 9000))
    assert drawn(labels, labels).shape == (512, 1024, 3)


@pytest.mark.parametrize("gain", [1e-7, 1e30])
def test_missing_pixels_are_black_and_any_range_is_visible(gain):
    labels = np.repeat([[0, 1, 1, 1]], 4, axis=0)
    picture = drawn(np.repeat(np.float32([[np.nan, 1, 2, 3]]) * gain, 4, axis=0), labels)
    brightness = picture[0, 48::96].sum(axis=-1).astype(int)
    assert brightness[0] == 0
    assert (np.diff(brightness) > 50).all()


def test_each_channel_gets_a_tile():
    ramp, labels = np.tile(np.arange(8.0), (8, 1)), np.ones((8, 8), np.uint8)
    first, second = np.hsplit(drawn([ramp, ramp[:, ::-1]], labels, channel_axis=0), 2)
    assert np.array_equal(first[30:], second[30:, ::-1])
    assert first[-1, 0].sum() < first[-1, -1].sum()


def test_outlines_on_a_photo_are_white_beside_dark():
    labels = np.repeat([[1, 1, 2, 2]], 4, axis=0)
    row = drawn(np.full((3, 4, 4), 128, np.uint8), labels, channel_axis=0, colour=True)[100].mean(
        axis=-1
    )
    assert row[191] < 60
    assert row[192] == 255


def test_a_legend_shows_each_class_in_its_colour():
    labels = np.repeat([[1, 2, 3, 3]], 4, axis=0)
    image = Image.from_array(labels)
    plain, named = overlay(image, labels).values, overlay(image, labels, ["CSF", "", "bone"]).values
    np.testing.assert_array_equal(named[:, : plain.shape[1]], plain)
    shown = set(map(tuple, named[:, plain.shape[1] :].reshape(3, -1).T))
    assert shown >= set(map(tuple, label_colours(3)))
    assert not np.array_equal(named, overlay(image, labels, ["", "", ""]).values)
