"""Read an image between its pixels."""

from math import prod

import numpy as np

from smmseg.image import Array, Mask


class Sampler:
    """Reads values of shape (channels, *grid) at fractional array indices of shape (dims, ...).

    Each method returns the values, shape (channels, ...), and whether each is valid.
    """

    def __init__(self, values: Array, valid: Mask | None = None) -> None:
        self.shape = values.shape[1:]
        self.strides = [prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        known = values if valid is None else np.where(valid, values, values.dtype.type(0))
        self.values = np.ascontiguousarray(known).reshape(len(values), -1)
        self.valid = None if valid is None else valid.ravel()

    def nearest(self, indices: Array) -> tuple[Array, Mask]:
        """Read the pixel that each point falls in."""
        flat, valid = self._locate(indices)
        return self.values.take(flat, axis=1), valid

    def linear(self, indices: Array) -> tuple[Array, Mask]:
        """Interpolate linearly between the valid pixels around each point."""
        precision = np.result_type(self.values, np.float32)
        first, fractions, steps = np.zeros(indices.shape[1:], np.intp), [], []
        for index, size, stride in zip(indices, self.shape, self.strides, strict=True):
            inside = index.clip(0, size - 1)
            lower = np.minimum(inside.astype(np.intp), max(size - 2, 0))
            first += lower * stride
            fractions.append((inside - lower).astype(precision))
            steps.append(stride if size > 1 else 0)

        def blend(table: Array, offset: int = 0, axis: int = 0) -> Array:
            if axis == len(steps):
                return np.stack([row[offset:].take(first) for row in table], dtype=precision)
            low, high = (blend(table, offset + step, axis + 1) for step in (0, steps[axis]))
            high -= low
            high *= fractions[axis]
            high += low
            return high

        values, valid = blend(self.values), self._locate(indices)[1]
        if self.valid is not None:
            np.divide(values, blend(self.valid[None]), out=values, where=valid)
        return values, valid

    def _locate(self, indices: Array) -> tuple[Array, Mask]:
        """Return the flat index of the nearest pixel, and whether the point is in a valid one."""
        flat, valid = np.zeros(indices.shape[1:], np.intp), np.ones(indices.shape[1:], bool)
        for index, size, stride in zip(indices, self.shape, self.strides, strict=True):
            valid &= (index >= -0.5) & (index < size - 0.5)
            flat += (index + 0.5).clip(0, size - 1).astype(np.intp) * stride
        return flat, valid if self.valid is None else valid & self.valid.take(flat)
