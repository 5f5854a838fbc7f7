"""One set of classes for many images, from a small sample of each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.segmentation.measure.clusters import Clusters
from smmseg.segmentation.prepare.colour import converted
from smmseg.segmentation.prepare.foreground import Background
from smmseg.segmentation.prepare.observations import Observations
from smmseg.segmentation.prepare.sampling import TILE_SIDES, take, tiled
from smmseg.settings import SegmentSettings

POOL_PIXELS = 2**21  # Shared equally among the images,
MOST_PIXELS = 2**17  # with no more than this from one.
GROUPS = 6  # Of values. Each gets some tiles, however rare it is.


def sample_of(image: Image, settings: SegmentSettings, masked: bool, images: int) -> Image:
    """Return tiles of one of so many images, stacked along the first axis, as they are fitted."""
    image = converted(Background.of(image, settings, masked).removed(image), settings)
    observed = Observations.of(image, 1, None, settings)
    pixels, crop = observed.pixels, observed.crop
    points = observed.noise.removed(pixels, observed.positions)
    groups = Clusters.of(points, observed.noise.denoised_variance, min(GROUPS, observed.levels))
    size = min(POOL_PIXELS // images, MOST_PIXELS, pixels.count)
    where, valid = tiled(pixels, observed.positions, groups.labels, size, zoom=2)
    values, axes = take(crop.apply(image.values), where), np.argsort(crop.axes)
    # Each tile goes back to the image's order of axes, and all get one size with a blank border.
    side = 2 * TILE_SIDES[valid.ndim] + 1
    length = min(side - 1, pixels.grid[0]) + 1

    def stacked(fields: Array) -> Array:
        tiles = fields.reshape(len(fields), -1, length, *valid.shape[1:])
        tiles = tiles.transpose(0, 1, *(axes + 2))
        tiles = np.pad(tiles, [(0, 0), (0, 0), *((0, side - n) for n in tiles.shape[2:])])
        return tiles.reshape(len(fields), -1, *tiles.shape[3:])

    values = stacked(values)
    geometry = Geometry(values.shape[1:], image.geometry.spacing)
    return Image(values, geometry, stacked(valid[None])[0], image.colour)


def pooled(samples: Sequence[Image]) -> Image:
    """Return the samples of several images as one."""
    kinds = {(len(sample.values), len(sample.geometry.shape)) for sample in samples}
    if len(kinds) != 1:
        found = ", ".join(
            f"{axes}-D with {channels} channel(s)" for channels, axes in sorted(kinds)
        )
        raise InputError(
            f"images that share their classes must be of one kind, not: {found or 'none'}"
        )
    values = np.concatenate([sample.values for sample in samples], axis=1)
    valid = np.concatenate([np.asarray(sample.valid) for sample in samples])
    geometry = replace(samples[0].geometry, shape=valid.shape)
    return Image(values, geometry, valid, samples[0].colour)
