"""A part of a very large image that stands for it: the patches where bands of lines intersect."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.segmentation.prepare.foreground import Background
from smmseg.segmentation.prepare.sampling import box_sides
from smmseg.settings import SegmentSettings
from smmseg.tiling import Box

LARGE_PIXELS = 2**25
EXCERPT_VALUES = 2**23
BAND = {2: 32, 3: 16}  # Lines in a band, by the number of axes.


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
    def of(cls, geometry: Geometry, channels: int, counts: Sequence[Array] | None = None) -> Self:
        """Spread bands evenly over a grid or, given how many each line has, its valid pixels."""
        band = BAND[len(geometry.shape)]
        counts = counts or [np.ones(length) for length in geometry.shape]
        # An empty line is kept after each run of others, since the line before a gap is lost.
        used = [np.flatnonzero(each + np.r_[0, each[:-1]]) for each in counts]
        grid = tuple(map(len, used))
        sides = box_sides(grid, EXCERPT_VALUES / channels / prod(grid))

        def lines(weights: Array, used: Array, kept: int) -> Array:
            shares = np.linspace(0, 1, max(kept // band, 2))
            if len(shares) * band >= len(used):
                return used
            middles = np.quantile(used, shares, weights=weights[used], method="inverted_cdf")
            starts = (middles - shares * (band - 1)).astype(int).clip(0, len(weights) - band)
            return np.unique(starts[:, None] + np.arange(band))

        return cls(geometry, tuple(map(lines, counts, used, sides)))

    def gathered(self, parts: Iterable[tuple[Box, Image]]) -> Image:
        """Return the excerpt as an image, given boxes that cover the grid and their pixels.

        The last line before each gap is made invalid, so that patches do not count as neighbours.
        """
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


def excerpted(
    geometry: Geometry,
    channels: int,
    parts: Callable[[], Iterable[tuple[Box, Image]]],
    settings: SegmentSettings,
) -> tuple[Excerpt, Image]:
    """Return an excerpt and its pixels, given a way to go through the image box by box.

    If even bands fall mostly outside the mask or the data, they are laid again over what is valid.
    """
    background = Background(0.0 if settings.mask == "nonzero" else None)

    def valid(image: Image) -> Array:
        mask = background.removed(image).valid
        return np.broadcast_to(True if mask is None else mask, image.geometry.shape)

    excerpt = Excerpt.of(geometry, channels)
    sample = excerpt.gathered(parts())
    if valid(sample).mean() > 0.5:
        return excerpt, sample
    counts = [np.zeros(length) for length in geometry.shape]
    for box, part in parts():
        mask = valid(part)
        for axis, span in enumerate(box):
            counts[axis][span] += mask.sum(axis=tuple(set(range(mask.ndim)) - {axis}))
    if not counts[0].any():
        return excerpt, sample
    excerpt = Excerpt.of(geometry, channels, counts)
    return excerpt, excerpt.gathered(parts())
