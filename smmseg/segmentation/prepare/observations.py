"""An image made ready for the engine: masked, cropped, standardised and sampled."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from smmseg.bounding_box import BoundingBox
from smmseg.errors import InputError
from smmseg.image import Array, Image
from smmseg.mixture import Pixels
from smmseg.segmentation.prepare.features import MOST_CHANNELS, Features
from smmseg.segmentation.prepare.noise import Noise
from smmseg.segmentation.prepare.rare import with_extremes, with_rare_levels
from smmseg.segmentation.prepare.sampling import Positions, scattered, take
from smmseg.settings import SegmentSettings

POINTS = 12_000


@dataclass(frozen=True, eq=False)
class Observations:
    """The pixels to fit, with what is needed to get back to the image.

    Attributes:
        pixels: The standardised values within `crop`.
        crop: Where they lie on the image's grid.
        spacing: The size of a pixel along each axis.
        features: How they were standardised.
        noise: The noise of the standardised values.
        positions: A few thousand valid pixels, for the start.
        levels: How many distinct values those have, which bounds K.
        priors: Shape (K, N): the spatial priors at the positions, if there are any.
    """

    pixels: Pixels
    crop: BoundingBox
    spacing: tuple[float, ...]
    features: Features
    noise: Noise
    positions: Positions
    levels: int
    priors: Array | None

    @classmethod
    def of(
        cls, image: Image, classes: int, priors: Array | None, settings: SegmentSettings
    ) -> Self:
        """Prepare an image, refusing one with fewer distinct values than `classes`."""
        crop = BoundingBox.of(image)
        values = crop.apply(image.values)
        valid = None if image.valid is None else np.ascontiguousarray(crop.apply(image.valid))
        positions = scattered(values.shape[1:], valid, POINTS)
        levels = len(_distinct(take(values[:MOST_CHANNELS], positions)))
        if levels < classes:  # The sample may have missed a rare value.
            everywhere = np.nonzero(np.ones(values.shape[1:], bool) if valid is None else valid)
            firsts = _distinct(take(values, everywhere))
            levels, rare = len(firsts), firsts[:POINTS]
            positions = tuple(
                np.r_[at, all_[rare]] for at, all_ in zip(positions, everywhere, strict=True)
            )
        if levels == 1 < classes:
            raise InputError("constant image: every valid pixel has the same value")
        if levels < classes:
            raise InputError(f"{classes} classes asked for, but only {levels} distinct values")
        features = Features.of(
            take(values, positions), colour=image.colour, reduce=bool(settings.adapt)
        )
        pixels = Pixels(features.apply(values, valid), valid)
        noise = Noise.of(pixels, positions)
        positions, sampled = with_extremes(pixels, positions, noise), None
        if settings.adapt:
            positions = with_rare_levels(pixels, positions, noise)
        if priors is not None:
            sampled = take(crop.apply(priors), positions)
        levels = max(levels, len(_distinct(take(values[:MOST_CHANNELS], positions))))
        spacing = tuple(image.geometry.spacing[axis] for axis in crop.axes)
        return cls(pixels, crop, spacing, features, noise, positions, levels, sampled)


def _distinct(points: Array) -> Array:
    """Return the index of one of each distinct column of (D, N) points."""
    order = np.lexsort(points)
    ranked = points[:, order]
    return np.asarray(order[np.r_[True, (ranked[:, 1:] != ranked[:, :-1]).any(axis=0)]])
