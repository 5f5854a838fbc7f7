"""Linear maps that act on each axis of a grid in turn, as matrix products."""

from collections.abc import Sequence
from math import prod

import numpy as np

from smmseg.image import Array

NEGLIGIBLE = 1e-4  # Smaller weights are dropped, or their products would be slow denormals.


def along_axes(matrices: Sequence[Array], fields: Array) -> Array:
    """Multiply each trailing axis of the fields by its (new length, old length) matrix."""
    first = fields.ndim - len(matrices)
    # Shrinking axes go first and growing ones last, so that the arrays between stay small.
    for axis in np.argsort([len(each) / each.shape[1] for each in matrices], kind="stable"):
        matrix, place = matrices[axis], first + axis
        before, after = fields.shape[:place], fields.shape[place + 1 :]
        if after:
            fields = matrix @ fields.reshape(prod(before), -1, prod(after))
        else:
            fields = fields.reshape(prod(before), -1) @ matrix.T
        fields = fields.reshape(*before, len(matrix), *after)
    return fields


class Blur:
    """A symmetric, nearly Gaussian filter, with zeros beyond the border and no set gain.

    It gathers onto points one σ apart and spreads from them again, so a wider one costs less.
    """

    def __init__(self, shape: Sequence[int], sigmas: Sequence[float]) -> None:
        self._gather = []
        for size, sigma in zip(shape, sigmas, strict=True):
            centres = np.linspace(0, size - 1, int(np.ceil((size - 1) / max(sigma, 1))) + 1)
            weights = np.exp(-(((centres[:, None] - np.arange(size)) / sigma) ** 2))
            self._gather.append((weights * (weights > NEGLIGIBLE)).astype(np.float32))
        self._spread = [np.ascontiguousarray(each.T) for each in self._gather]

    def __call__(self, fields: Array) -> Array:
        return along_axes(self._spread, along_axes(self._gather, fields))

    def mean(self, fields: Array) -> Array:
        """Return weighted means around the points that it gathers onto."""
        return along_axes([each / each.sum(axis=1, keepdims=True) for each in self._gather], fields)

    def nearest(self, fields: Array) -> Array:
        """Return fields that are given at the gathered points, at every pixel."""
        for axis, weights in enumerate(self._gather, start=fields.ndim - len(self._gather)):
            fields = fields.take(weights.argmax(axis=0), axis=axis)
        return fields
