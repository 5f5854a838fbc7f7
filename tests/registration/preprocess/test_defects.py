"""Spikes are mended unless they are the scene."""

import numpy as np
import pytest

from smmseg import register
from tests.fixtures.planted import ensemble, worst


@pytest.mark.parametrize("last", [(-3, 2), (2, 1)])
@pytest.mark.parametrize("hot_pixels", [0, 200])
def test_stars_of_one_pixel_are_the_scene(hot_pixels, last):
    rng, shifts = np.random.default_rng(0), [(0, 0), (2, 1), last]
    sky, hot = np.zeros((2, 200, 200))
    for spikes, count in (sky, 80), (hot, hot_pixels):
        spikes[tuple(rng.integers(5, 195, (2, count)))] = rng.uniform(200, 1000, count)
    result = register([rng.normal(np.roll(sky, by, (1, 0)) + hot, 2) for by in shifts])
    assert result.ok
    np.testing.assert_allclose([t([0, 0]) for t in result.transforms], shifts, atol=0.1)


def test_cosmic_rays_are_not():
    (images, moves), rng = ensemble(), np.random.default_rng(0)
    rays = (rng.random((3, 96, 96)) < 0.01) * rng.uniform(50, 500, (3, 96, 96))
    result = register([image.values[0] + each for image, each in zip(images, rays, strict=True)])
    assert result.ok
    assert worst(result, moves, images[0]) < 0.05
