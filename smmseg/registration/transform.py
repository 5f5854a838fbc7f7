"""A transform as a value: it composes, inverts and maps points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.image import Array


@dataclass(frozen=True, eq=False, init=False)
class Transform:
    """An affine map between the points of two images. `(a @ b)(points)` is `a(b(points))`.

    Points are those of `Geometry.index_to_point`: (column, row[, slice]) with pixel centres at
    integers, or RAS millimetres for a volume in world space.

    Attributes:
        matrix: Homogeneous and read-only, shape (3, 3) or (4, 4).
    """

    matrix: Array

    def __init__(self, matrix: ArrayLike) -> None:
        try:
            matrix = np.array(matrix, float)
        except (TypeError, ValueError):
            raise InputError("a transform needs a 3x3 or 4x4 matrix of numbers") from None
        if matrix.shape not in ((3, 3), (4, 4)):
            raise InputError(f"a transform needs a 3x3 or 4x4 matrix, not shape {matrix.shape}")
        last_row = np.eye(len(matrix))[-1]
        if not np.isfinite(matrix).all() or not np.allclose(matrix[-1], last_row):
            raise InputError("a transform's matrix must be finite, with a last row of 0, ..., 0, 1")
        matrix[-1] = last_row
        matrix.flags.writeable = False
        object.__setattr__(self, "matrix", matrix)

    @classmethod
    def identity(cls, dims: int) -> Transform:
        """Return the transform that leaves 2-D or 3-D points where they are."""
        return cls(np.eye(dims + 1))

    @property
    def dims(self) -> int:
        """The number of coordinates of a point."""
        return len(self.matrix) - 1

    def __call__(self, points: ArrayLike) -> Array:
        """Map points of shape (..., dims)."""
        points = np.asarray(points, float)
        if points.shape[-1:] != (self.dims,):
            raise InputError(f"points must have shape (N, {self.dims}), not {points.shape}")
        return np.moveaxis(mapped(self.matrix, np.moveaxis(points, -1, 0)), 0, -1)

    def __matmul__(self, first: Transform) -> Transform:
        if not isinstance(first, Transform):
            return NotImplemented
        if first.dims != self.dims:
            raise InputError("a 2-D and a 3-D transform cannot be composed")
        return Transform(self.matrix @ first.matrix)

    def inverse(self) -> Transform:
        """Return the transform that undoes this one."""
        if np.linalg.matrix_rank(self.matrix[:-1, :-1]) < self.dims:
            raise InputError("the transform flattens the image, so it has no inverse")
        return Transform(np.linalg.inv(self.matrix))


def mapped(matrix: Array, points: Array) -> Array:
    """Apply a homogeneous matrix to points of shape (dims, ...)."""
    moved: Array = matrix[:-1, :-1] @ points.reshape(len(points), -1)
    moved += matrix[:-1, -1:]
    return moved.reshape(points.shape)
