"""Read an image between its pixels."""

from collections.abc import Iterable, Sequence
from functools import reduce
from math import prod

import numpy as np

from smmseg.image import Array, Mask

Indices = Array | Sequence[Array]


class Sampler:
    """Reads values of shape (channels, *grid) at fractional array indices.

    The indices are one array for each axis, and broadcast against each other as in `numpy.ix_`.
    Each method returns the values, shape (channels, ...), and whether each is valid.
    """

    def __init__(self, values: Array, valid: Mask | None = None) -> None:
        self.shape = values.shape[1:]
        self.strides = [prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        known = values if valid is None else np.where(valid, values, values.dtype.type(0))
        self.values = np.ascontiguousarray(known).reshape(len(values), -1)
        self.valid = None if valid is None else valid.ravel()

    def nearest(self, indices: Indices) -> tuple[Array, Mask]:
        """Read the pixel that each point falls in."""
        return self.values.take(self._nearest(indices), axis=1), self.is_valid(indices)

    def linear(self, indices: Indices) -> tuple[Array, Mask]:
        """Interpolate linearly between the valid pixels around each point."""
        precision = np.result_type(self.values, np.float32)
        lowers, fractions, steps = [], [], []
        for index, size, stride in zip(indices, self.shape, self.strides, strict=True):
            inside = index.clip(0, size - 1)
            lowers.append(np.minimum(inside.astype(np.intp), max(size - 2, 0)))
            fractions.append((inside - lowers[-1]).astype(precision))
            steps.append(stride if size > 1 else 0)
        cells = self._flat(lowers), steps, fractions
        values, valid = _blend(self.values, *cells), self.is_valid(indices)
        if self.valid is not None:
            np.divide(values, _blend(self.valid[None], *cells), out=values, where=valid)
        return values, valid

    def is_inside(self, indices: Indices) -> Mask:
        """Return whether each point falls in a pixel of the grid."""
        pairs = zip(indices, self.shape, strict=True)
        inside: Mask = reduce(np.logical_and, ((i >= -0.5) & (i < n - 0.5) for i, n in pairs))
        return inside

    def is_valid(self, indices: Indices) -> Mask:
        """Return whether each point falls in a valid pixel."""
        inside = self.is_inside(indices)
        return inside if self.valid is None else inside & self.valid.take(self._nearest(indices))

    def _nearest(self, indices: Indices) -> Array:
        pairs = zip(indices, self.shape, strict=True)
        return self._flat((i + 0.5).clip(0, size - 1).astype(np.intp) for i, size in pairs)

    def _flat(self, indices: Iterable[Array]) -> Array:
        return reduce(np.add, map(np.multiply, indices, self.strides))


class CubicSampler(Sampler):
    """Also reads the cubic B-spline that passes through the pixels."""

    def __init__(self, values: Array, valid: Mask | None = None) -> None:
        from scipy import ndimage

        super().__init__(values, valid)
        if valid is not None:  # A hole takes the values at its rim, or the spline would ring there.
            rim = ndimage.distance_transform_edt(
                ~valid, return_distances=False, return_indices=True
            )
            values = self.values.reshape(values.shape)[:, *rim]
        self.precision = np.result_type(values, np.float32)
        self.ranges = [(channel.min(), channel.max()) for channel in values]
        self.splines = [
            ndimage.spline_filter(channel.astype(self.precision), 3, self.precision, "reflect")
            for channel in values
        ]

    def cubic(self, indices: Indices) -> tuple[Array, Mask]:
        """Interpolate, without overshooting the range of a channel's values."""
        from scipy.ndimage import map_coordinates

        points = np.array(np.broadcast_arrays(*indices))
        values = [
            map_coordinates(spline, points, mode="reflect", prefilter=False).clip(*extremes)
            for spline, extremes in zip(self.splines, self.ranges, strict=True)
        ]
        return np.stack(values), self.is_valid(indices)


def _blend(table: Array, first: Array, steps: Sequence[int], fractions: Sequence[Array]) -> Array:
    """Interpolate the rows of a table between the flat index `first` and a step along each axis."""
    ends = table, table[:, steps[0] :]
    if len(steps) > 1:
        low, high = (_blend(end, first, steps[1:], fractions[1:]) for end in ends)
    else:
        precision = fractions[0].dtype
        low, high = (np.stack([row.take(first) for row in end], dtype=precision) for end in ends)
    high -= low
    high *= fractions[0]
    high += low
    return high
