"""One set of classes for many images, from a small sample of each."""

from collections.abc import Mapping, Sequence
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


def check_alike(samples: Mapping[str, Image]) -> None:
    """Refuse named samples that differ in axes or channels, and name the first of each kind."""
    kinds: dict[str, str] = {}
    for name, sample in samples.items():
        kind = f"{len(sample.geometry.shape)}-D with {len(sample.values)} channel(s)"
        kinds.setdefault(kind, name)
    if len(kinds) != 1:
        found = ", and ".join(f"{name} is {kind}" for kind, name in kinds.items())
        raise InputError(
            f"images that share their classes must be of one kind, but {found or 'there are none'}"
        )


def pooled(samples: Sequence[Image]) -> Image:
    """Return the samples of several images as one."""
    check_alike({f"image {index}": sample for index, sample in enumerate(samples)})
    values = np.concatenate([sample.values for sample in samples], axis=1)
    valid = np.concatenate([np.asarray(sample.valid) for sample in samples])
    geometry = replace(samples[0].geometry, shape=valid.shape)
    return Image(values, geometry, valid, samples[0].colour)
