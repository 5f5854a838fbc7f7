"""The values that sampled pixels would have without noise or blur."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.mixture import Pixels
from smmseg.segmentation.prepare.noise import Noise
from smmseg.segmentation.prepare.sampling import Positions, neighbourhoods

REACH = 1.2  # In blur widths: how far the plateaus lie from the middle of an edge.


@dataclass(frozen=True, eq=False)
class Plateaus:
    """Denoised values at some positions.

    Attributes:
        values: Shape (D, N). A pixel on the slope of a blurred edge has its nearer side's value.
        sides: Shape (2, D, N): the values up and down the steepest slope through each pixel.
    """

    values: Array
    sides: Array

    @property
    def jumps(self) -> Array:
        """Shape (N,): the distance between the two sides."""
        return np.asarray(np.linalg.norm(self.sides[0] - self.sides[1], axis=0))

    @classmethod
    def of(cls, pixels: Pixels, positions: Positions, noise: Noise, blur: Array) -> Self:
        """Look to both sides of each position, given the blur's width along each axis."""
        around = neighbourhoods(pixels, positions)
        own = noise.averaged(around)
        steps = np.rint(_uphill(around) * np.maximum(REACH * blur, 1)[:, None]).astype(int)
        up, down = sides = np.array(
            [noise.removed(pixels, _moved(pixels, positions, way * steps)) for way in (1, -1)]
        )
        on_slope = (np.sum((up - own) * (down - own), axis=0) < 0) & blur.any()
        nearer = np.where(
            np.square(up - own).sum(axis=0) < np.square(down - own).sum(axis=0), up, down
        )
        return cls(np.where(on_slope, nearer, own), sides)


def _uphill(around: Array) -> Array:
    """Return the (axes, N) direction of the gradient, in the channel where it is steepest."""
    axes = round(np.log(around.shape[1]) / np.log(3))
    gradients = np.array(list(product((-1, 0, 1), repeat=axes)), np.float32).T @ around
    lengths = np.linalg.norm(gradients, axis=1, keepdims=True)
    steepest = lengths.argmax(axis=0, keepdims=True)
    return np.asarray(np.take_along_axis(gradients / (lengths + 1e-12), steepest, axis=0)[0])


def _moved(pixels: Pixels, positions: Positions, steps: Array) -> Positions:
    """Return the positions after a step each, or where they were if there is no data there."""
    moved = (np.array(positions) + steps).clip(0, np.array(pixels.grid)[:, None] - 1)
    return tuple(
        moved if pixels.valid is None else np.where(pixels.valid[*moved], moved, positions)
    )
