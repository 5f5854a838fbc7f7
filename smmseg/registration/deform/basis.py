"""The box in which warps are fitted, and the cosine waves of which they are made."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smmseg.image import Array
from smmseg.registration.deform.separable import along_axes
from smmseg.transforms.matrices import affine

MARGIN = 0.1  # A cosine is level at its ends, so they lie this share of the box outside it.


@dataclass(frozen=True, eq=False)
class Box:
    """A part of the reference's grid. Positions in it are lengths from its corner along its axes.

    Attributes:
        to_point: The homogeneous matrix from positions to the reference's points.
        extent: Its length along each axis.
        finest: The size of the reference's pixels along each axis.
    """

    to_point: Array
    extent: Array
    finest: Array

    def part(self, low: Array, high: Array) -> Box:
        """Return the box between two positions."""
        return Box(self.to_point @ affine(np.eye(len(low)), low), high - low, self.finest)

    def grid(self, pixel: float) -> Grid:
        """Return a grid that fills the box, with pixels of about this size or the reference's."""
        shape = np.maximum(np.rint(self.extent / np.maximum(pixel, self.finest)), 2)
        return Grid(self, tuple(shape.astype(int).tolist()))


@dataclass(frozen=True, eq=False)
class Grid:
    """Equal pixels that fill a box."""

    box: Box
    shape: tuple[int, ...]

    @cached_property
    def spacing(self) -> Array:
        """The size of a pixel along each axis."""
        return np.asarray(self.box.extent / self.shape)

    @cached_property
    def axes(self) -> list[Array]:
        """The positions of the pixels' centres along each axis."""
        pairs = zip(self.shape, self.spacing, strict=True)
        return [(np.arange(size) + 0.5) * step for size, step in pairs]

    def positions(self, displacements: Array) -> Array:
        """Add each pixel's position, in place, to displacements of shape (dims, *shape)."""
        for part, centres in zip(displacements, np.ix_(*self.axes), strict=True):
            part += centres.astype(np.float32)
        return displacements


class Waves:
    """Products of cosines with a mean square of 1, at the points of a rectangular lattice.

    A displacement has a coefficient for each wave and each axis: shape (dims, *counts).

    Attributes:
        squared_frequencies: Shape counts: ‖k‖², in radians per unit of length.
    """

    def __init__(self, box: Box, counts: tuple[int, ...], axes: list[Array]) -> None:
        periods = box.extent * (1 + 2 * MARGIN)
        self._values, self._slopes, squares = [], [], []
        for count, period, extent, positions in zip(counts, periods, box.extent, axes, strict=True):
            frequencies = np.pi * np.arange(count) / period
            phases = np.outer(positions + MARGIN * extent, frequencies)
            heights = np.where(frequencies, np.sqrt(2), 1)
            self._values.append((heights * np.cos(phases)).astype(np.float32))
            self._slopes.append((-heights * frequencies * np.sin(phases)).astype(np.float32))
            squares.append(frequencies**2)
        self.squared_frequencies = np.asarray(sum(np.ix_(*squares)), np.float32)

    def field(self, coefficients: Array, slope: int | None = None) -> Array:
        """Return the sum of the waves at the points, or its derivative along the axis `slope`."""
        return along_axes(self._matrices(slope), coefficients)

    def gradient(self, forces: Array, slope: int | None = None) -> Array:
        """Return a cost's gradient by the coefficients, given that by the values of `field`."""
        return along_axes([matrix.T for matrix in self._matrices(slope)], forces)

    def _matrices(self, slope: int | None) -> list[Array]:
        pairs = enumerate(zip(self._values, self._slopes, strict=True))
        return [slopes if axis == slope else values for axis, (values, slopes) in pairs]


def wave_counts(box: Box, detail: float) -> tuple[int, ...]:
    """Return the number of waves along each axis whose half period is at least `detail`."""
    counts = np.ceil(box.extent * (1 + 2 * MARGIN) / np.maximum(detail, box.finest))
    return tuple(counts.astype(int).tolist())
