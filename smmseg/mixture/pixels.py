"""The data that a mixture is fitted to, and its division into cache-sized slabs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, prod
from typing import TypeVar

import numpy as np

from smmseg.image import Array, Mask
from smmseg.mixture.window import Window
from smmseg.parallel import thread_map
from smmseg.tiling import Box, Span, spans

Result = TypeVar("Result")

SLAB_VALUES = 2**18  # Few enough to stay in the cache, and enough to outweigh Python's overhead.


@dataclass(frozen=True, eq=False)
class Pixels:
    """Observations on a grid of any number of axes; a plain list of points has one.

    Attributes:
        values: Shape (D, *grid), float32, of order 1, and finite at invalid pixels too.
        valid: Shape grid. None when every pixel counts.
        atlas: Shape (K, *grid), positive: fixed factors on each pixel's class priors.
    """

    values: Array
    valid: Mask | None = None
    atlas: Array | None = None
    _normalisers: dict[Window, Array] = field(default_factory=dict, init=False, repr=False)

    @property
    def grid(self) -> tuple[int, ...]:
        """The shape of the grid."""
        return self.values.shape[1:]

    @cached_property
    def count(self) -> int:
        """The number of valid pixels, N."""
        return prod(self.grid) if self.valid is None else int(np.count_nonzero(self.valid))

    def points(self) -> Array:
        """Return the valid pixels, with shape (D, N)."""
        flat = self.values.reshape(len(self.values), -1)
        return flat if self.valid is None else flat.compress(self.valid.ravel(), axis=1)

    def within(self, box: Box) -> "Pixels":
        """Return the pixels in a box of the grid."""
        valid = None if self.valid is None or self.valid[box].all() else self.valid[box].copy()
        atlas = None if self.atlas is None else self.atlas[:, *box]
        return Pixels(np.ascontiguousarray(self.values[:, *box]), valid, atlas)

    def with_values(self, values: Array) -> "Pixels":
        """Return other values at the same pixels."""
        other = Pixels(values, self.valid, self.atlas)
        other._normalisers.update(self._normalisers)
        return other

    def clear_invalid(self, fields: Array, rows: slice = slice(None)) -> Array:
        """Zero the invalid pixels, in place, of fields that cover `rows` of the grid."""
        if self.valid is not None:
            fields *= self.valid[rows].astype(fields.dtype)
        return fields

    def normaliser(self, window: Window) -> Array:
        """Return 1/R of equation 7, counting valid neighbours only; 0 at invalid pixels."""
        if window not in self._normalisers:

            def inverse_weight(slab: Span) -> Array:
                ones = np.ones_like(self.values[:1, slab.padded])
                weight = window.sum(self.clear_invalid(ones, slab.padded))[:, slab.inner]
                # A pixel with no valid neighbour has a sum of zeros, up to rounding.
                return self.clear_invalid((weight > 1e-4) / np.maximum(weight, 1e-4), slab.own)

            self._normalisers[window] = self.assemble(inverse_weight, 1, window.reach)[0]
        return self._normalisers[window]

    def mean(self, window: Window, fields: Array, slab: Span) -> Array:
        """Return weighted means on a slab, of fields on the padded slab that are 0 if invalid."""
        means = window.sum(fields)[:, slab.inner]
        means *= self.normaliser(window)[slab.own]
        return means

    def smoothed(self, window: Window, fields: Array) -> Array:
        """Return the weighted means of (F, *grid) fields that are 0 at invalid pixels."""
        self.normaliser(window)  # Made once here, not by every thread.
        return self.assemble(
            lambda slab: self.mean(window, fields[:, slab.padded], slab), len(fields), window.reach
        )

    def map(self, function: Callable[[Span], Result], depth: int, halo: int = 0) -> list[Result]:
        """Call a function, which holds `depth` numbers for each pixel, on slabs of the grid:
        spans of its first axis.

        The slabs depend on the data alone, so results never depend on the number of threads.
        """
        length = self.grid[0]
        pieces = min(ceil(depth * prod(self.grid) / SLAB_VALUES), length // max(4 * halo, 1))
        pieces = pieces + pieces % 2 if 1 < pieces < length else max(pieces, 1)
        return thread_map(function, spans(length, pieces, halo))

    def assemble(self, function: Callable[[Span], Array], depth: int, halo: int = 0) -> Array:
        """Return the (depth, *grid) fields of which the function computes one slab at a time."""
        fields = np.empty((depth, *self.grid), np.float32)
        self.map(lambda slab: np.copyto(fields[:, slab.own], function(slab)), depth, halo)
        return fields


def largest(fields: Array) -> Array:
    """Return which of (K, ...) fields is largest, as uint8. It is much quicker than argmax."""
    index, best = np.zeros(fields.shape[1:], np.uint8), fields[0].copy()
    for number, other in enumerate(fields[1:], start=1):
        np.maximum(index, (other > best) * np.uint8(number), out=index)
        np.maximum(best, other, out=best)
    return index
