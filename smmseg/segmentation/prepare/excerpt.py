"""A part of a very large image that stands for it: bands across each axis, where they cross."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.segmentation.prepare.sampling import box_sides
from smmseg.tiling import Box

LARGE_PIXELS = 2**25
EXCERPT_VALUES = 2**23
BAND = {2: 32, 3: 16}  # Lines in a band, by the number of axes. Its last one only parts it.


def is_large(grid: tuple[int, ...]) -> bool:
    """Return whether an image is fitted on an excerpt, whether or not it is in memory."""
    return prod(grid) > LARGE_PIXELS


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Some lines along each axis of a grid.

    Attributes:
        geometry: The whole grid.
        lines: For each axis, the indices that are kept, in order.
    """

    geometry: Geometry
    lines: tuple[Array, ...]

    @classmethod
    def of(cls, geometry: Geometry, channels: int) -> Self:
        """Spread bands over a grid, from edge to edge."""
        grid, band = geometry.shape, BAND[len(geometry.shape)]
        sides = box_sides(grid, EXCERPT_VALUES / channels / prod(grid))

        def lines(length: int, kept: int) -> Array:
            count = max(kept // band, 2)
            if count * band >= length:
                return np.arange(length)
            starts = np.linspace(0, length - band, count).astype(int)
            return np.ravel(starts[:, None] + np.arange(band))

        return cls(geometry, tuple(map(lines, grid, sides)))

    def gathered(self, parts: Iterable[tuple[Box, Image]]) -> Image:
        """Return the excerpt as an image, given boxes that cover the grid and their pixels."""
        shape = tuple(map(len, self.lines))
        valid, values = np.ones(shape, bool), None
        for box, part in parts:
            if values is None:
                values = np.empty((len(part.values), *shape), part.values.dtype)
            spans = [
                slice(*np.searchsorted(at, [s.start, s.stop]))
                for at, s in zip(self.lines, box, strict=True)
            ]
            picked = np.ix_(
                *(at[span] - s.start for at, span, s in zip(self.lines, spans, box, strict=True))
            )
            values[:, *spans] = part.values[:, *picked]
            valid[*spans] = True if part.valid is None else part.valid[picked]
        for axis, at in enumerate(self.lines):
            np.moveaxis(valid, axis, 0)[np.flatnonzero(np.diff(at) > 1)] = False
        return Image(np.asarray(values), replace(self.geometry, shape=shape), valid, part.colour)
