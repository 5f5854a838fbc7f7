"""Padding is found, and anatomy is not taken for it."""

import numpy as np
import pytest
from scipy import ndimage

from smmseg import Image
from smmseg.intensity.padding import padding

RADIUS = np.hypot(*np.indices((200, 200)) - 99.5)
HEAD = np.select([RADIUS < 50, RADIUS < 58], [40, 1200], -1000)
NOISE = np.random.default_rng(0).normal(0, 15, HEAD.shape)


@pytest.mark.parametrize("dtype", ["i2", "f4"])
@pytest.mark.parametrize("sentinel", [-2000, -2048, -3024, -9999])
def test_the_outside_of_the_scan_circle_is_padding(sentinel, dtype):
    scan = np.where(RADIUS > 98, sentinel, HEAD + NOISE).astype(dtype)
    np.testing.assert_array_equal(padding(Image.from_array(scan)), RADIUS > 98)


def test_a_blended_rim_is_padding_too():
    scan = ndimage.shift(np.where(RADIUS > 98, -3024, HEAD + NOISE), 0.5, order=1, cval=-3024)
    assert scan[~padding(Image.from_array(scan))].min() > -1250


@pytest.mark.parametrize(
    "values",
    [HEAD, HEAD + NOISE, 200 * NOISE, (200 * NOISE).clip(-3000), np.full((9, 9), -3024)],
    ids=["plain air", "noisy air", "signed", "clipped", "nothing else"],
)
def test_measurements_are_not_padding(values):
    assert padding(Image.from_array(values)) is None
