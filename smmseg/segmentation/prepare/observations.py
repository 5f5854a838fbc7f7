"""An image made ready for the engine: masked, cropped, standardised and sampled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from smmseg.bounding_box import BoundingBox
from smmseg.errors import InputError
from smmseg.image import Array, Image
from smmseg.intensity.scaling import Scaling
from smmseg.mixture import Pixels
from smmseg.mixture.priors import PRIOR_FLOOR
from smmseg.segmentation.prepare.atlas import prior_shares
from smmseg.segmentation.prepare.noise import Noise
from smmseg.segmentation.prepare.sampling import Positions, scattered, take

POINTS = 12_000


@dataclass(frozen=True, eq=False)
class Observations:
    """The pixels to fit, with what is needed to get back to the image.

    Attributes:
        pixels: The standardised values within `crop`.
        crop: Where they lie on the image's grid.
        spacing: The size of a pixel along each axis.
        scaling: How they were standardised.
        noise: The noise of the standardised values.
        positions: A few thousand valid pixels, for the start.
        levels: How many distinct values those have, which bounds K.
        priors: Shape (K, N): the spatial priors at the positions, if there are any.
    """

    pixels: Pixels
    crop: BoundingBox
    spacing: tuple[float, ...]
    scaling: Scaling
    noise: Noise
    positions: Positions
    levels: int
    priors: Array | None

    @classmethod
    def of(cls, image: Image, classes: int, priors: Array | None, prior_weight: float) -> Self:
        """Prepare an image, refusing one with fewer distinct values than `classes`."""
        crop = BoundingBox.of(image)
        values = crop.apply(image.values)
        valid = None if image.valid is None else np.ascontiguousarray(crop.apply(image.valid))
        positions = scattered(values.shape[1:], valid, POINTS)
        levels = len(_distinct(take(values, positions)))
        if levels < classes:  # The sample may have missed a rare value.
            everywhere = np.nonzero(np.ones(values.shape[1:], bool) if valid is None else valid)
            firsts = _distinct(take(values, everywhere))
            levels, rare = len(firsts), firsts[:POINTS]
            positions = tuple(
                np.r_[at, all_[rare]] for at, all_ in zip(positions, everywhere, strict=True)
            )
        if levels == 1:
            raise InputError("constant image: every valid pixel has the same value")
        if levels < classes:
            raise InputError(f"{classes} classes asked for, but only {levels} distinct values")
        scaling = Scaling.of(take(values, positions), common_spread=image.colour)
        pixels = Pixels(scaling.standardised(values, valid), valid)
        noise = Noise.of(pixels, positions)
        positions, sampled = noise.with_extremes(pixels, positions), None
        if priors is not None:
            shares = prior_shares(crop.apply(priors))
            sampled = take(shares, positions)
            shares **= prior_weight
            pixels = replace(pixels, atlas=shares.clip(PRIOR_FLOOR, out=shares))
        levels = max(levels, len(_distinct(take(values, positions))))
        spacing = tuple(image.geometry.spacing[axis] for axis in crop.axes)
        return cls(pixels, crop, spacing, scaling, noise, positions, levels, sampled)


def _distinct(points: Array) -> Array:
    """Return the index of one of each distinct column of (D, N) points."""
    order = np.lexsort(points)
    ranked = points[:, order]
    return np.asarray(order[np.r_[True, (ranked[:, 1:] != ranked[:, :-1]).any(axis=0)]])
