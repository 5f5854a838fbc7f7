"""A transform as a value: it maps points, has a Jacobian, inverts and composes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from smmseg.errors import InputError
from smmseg.image import Array
from smmseg.transforms.matrices import is_affine, mapped


@dataclass(frozen=True, eq=False, init=False)
class Transform:
    """A map between the points of two images. `(a @ b)(points)` is `a(b(points))`.

    Points are those of `Geometry.index_to_point`: (column, row[, slice]) with pixel centres at
    integers, or RAS millimetres for a volume in world space.

    This class is the map of a matrix, affine or projective. A map that no matrix describes is a
    subclass that overrides `map`, `jacobian` and `inverse`, and sets `is_matrix` to False.

    Attributes:
        matrix: Homogeneous and read-only, shape (3, 3) or (4, 4). In a subclass, the global part.

    Examples:
        >>> shift = Transform([[1, 0, 3], [0, 1, -2], [0, 0, 1]])
        >>> (shift @ shift)([10, 10])
        array([16.,  6.])
        >>> np.asarray(shift.inverse())[:2, 2]
        array([-3.,  2.])
    """

    matrix: Array

    is_matrix = True

    def __init__(self, matrix: ArrayLike) -> None:
        try:
            matrix = np.array(matrix, float)
        except (TypeError, ValueError):
            raise InputError("a transform needs a 3x3 or 4x4 matrix of numbers") from None
        if matrix.shape not in ((3, 3), (4, 4)):
            raise InputError(f"a transform needs a 3x3 or 4x4 matrix, not shape {matrix.shape}")
        if not np.isfinite(matrix).all() or not matrix[-1].any():
            raise InputError("a transform's matrix must be finite, with a last row that is not 0")
        if is_affine(matrix):
            matrix[-1] = np.eye(len(matrix))[-1]
        matrix.flags.writeable = False
        object.__setattr__(self, "matrix", matrix)

    @staticmethod
    def identity(dims: int) -> Transform:
        """Return the transform that leaves 2-D or 3-D points where they are."""
        return Transform(np.eye(dims + 1))

    @property
    def dims(self) -> int:
        """The number of coordinates of a point."""
        return len(self.matrix) - 1

    @property
    def is_identity(self) -> bool:
        """Whether it leaves every point exactly where it is."""
        return self.is_matrix and np.array_equal(self.matrix, np.eye(len(self.matrix)))

    @property
    def steps(self) -> tuple[Transform, ...]:
        """The transforms that it consists of, in the order in which they are applied."""
        return (self,)

    def map(self, coordinates: Array) -> Array:
        """Map points of shape (dims, ...), the layout of the inner loops."""
        return mapped(self.matrix, coordinates)

    def jacobian(self, points: ArrayLike) -> Array:
        """Return the (..., dims, dims) derivatives of the map at points of shape (..., dims)."""
        points, last = np.asarray(points, float), self.matrix[-1]
        slopes = self.matrix[:-1, :-1] - self(points)[..., None] * last[:-1]
        return np.asarray(slopes / (points @ last[:-1] + last[-1])[..., None, None])

    def inverse(self) -> Transform:
        """Return the transform that undoes this one."""
        linear = self.matrix[:-1, :-1] if is_affine(self.matrix) else self.matrix
        if np.linalg.matrix_rank(linear) < len(linear):
            raise InputError("the transform flattens the image, so it has no inverse")
        return Transform(np.linalg.inv(self.matrix))

    def __call__(self, points: ArrayLike) -> Array:
        """Map points of shape (..., dims)."""
        points = np.asarray(points, float)
        if points.shape[-1:] != (self.dims,):
            raise InputError(f"points must have shape (N, {self.dims}), not {points.shape}")
        return np.moveaxis(self.map(np.moveaxis(points, -1, 0)), 0, -1)

    def __matmul__(self, first: Transform) -> Transform:
        if not isinstance(first, Transform):
            return NotImplemented
        if first.dims != self.dims:
            raise InputError("a 2-D and a 3-D transform cannot be composed")
        if self.is_matrix and first.is_matrix:
            return Transform(self.matrix @ first.matrix)
        *before, last = first.steps
        following, *after = self.steps
        joint = [following @ last] if following.is_matrix and last.is_matrix else [last, following]
        steps = [step for step in (*before, *joint, *after) if not step.is_identity]
        return steps[0] if len(steps) == 1 else Chain(*steps)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if not self.is_matrix:
            raise InputError("no matrix describes this transform; `matrix` is its global part")
        return np.array(self.matrix, dtype, copy=copy is not False)


class Chain(Transform):
    """Transforms that are applied one after another."""

    is_matrix = False
    _steps: tuple[Transform, ...]

    def __init__(self, *steps: Transform) -> None:
        super().__init__(reduce(np.matmul, (step.matrix for step in reversed(steps))))
        object.__setattr__(self, "_steps", tuple(part for step in steps for part in step.steps))

    @property
    def steps(self) -> tuple[Transform, ...]:
        return self._steps

    def map(self, coordinates: Array) -> Array:
        for step in self.steps:
            coordinates = step.map(coordinates)
        return coordinates

    def jacobian(self, points: ArrayLike) -> Array:
        product = np.eye(self.dims)
        for step in self.steps:
            product, points = step.jacobian(points) @ product, step(points)
        return product

    def inverse(self) -> Transform:
        return Chain(*(step.inverse() for step in reversed(self.steps)))


def as_transform(given: Transform | ArrayLike) -> Transform:
    """Return a `Transform` as it is, and wrap a matrix."""
    return given if isinstance(given, Transform) else Transform(given)
