"""A transform that bends: a displacement on a lattice of nodes, followed by a matrix."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.image import Array
from smmseg.transforms import fields
from smmseg.transforms.matrices import is_affine, mapped
from smmseg.transforms.transform import Transform


class Warp(Transform):
    """The map x → matrix(x + u(x)), for a displacement u that never folds.

    The displacement is linear between nodes, and keeps its border value beyond them.

    Attributes:
        matrix: The global part.
        lattice: The affine, homogeneous matrix from the indices of a node to its point.
        displacements: Shape (dims, *nodes), float32: u along each axis of the lattice, in node
            spacings.

    Raises:
        InputError: If the arrays do not fit together, or the displacement folds.

    Examples:
        >>> bulge = np.zeros((2, 3, 3))
        >>> bulge[0, 1, 1] = 0.25
        >>> warp = Warp(np.eye(3), np.diag([20, 20, 1]), bulge)
        >>> warp([20, 20]), warp.inverse()([25, 20]).round(2)
        (array([25., 20.]), array([20., 20.]))
    """

    is_matrix = False
    lattice: Array
    displacements: Array

    def __init__(self, matrix: ArrayLike, lattice: ArrayLike, displacements: ArrayLike) -> None:
        super().__init__(matrix)
        nodes, field = Transform(lattice), np.asarray(displacements)
        if nodes.dims != self.dims or not is_affine(nodes.matrix):
            raise InputError("a warp's lattice must be affine, and of the size of its matrix")
        nodes.inverse()
        if field.ndim != self.dims + 1 or len(field) != self.dims or min(field.shape) < 2:
            raise InputError(f"a {self.dims}-D warp cannot have displacements of {field.shape}")
        if field.dtype.kind not in "fiu" or not np.isfinite(field).all():
            raise InputError("a warp's displacements must be finite numbers")
        field = np.array(field, np.float32, order="C")
        if not fields.least_determinants(field).min() > 0:
            raise InputError("the warp folds, so it has no inverse")
        field.flags.writeable = False
        object.__setattr__(self, "lattice", nodes.matrix)
        object.__setattr__(self, "displacements", field)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, ArrayLike]) -> Warp:
        """Return the warp whose `to_arrays` these are."""
        names = "matrix", "lattice", "displacements"
        if missing := [name for name in names if name not in arrays]:
            raise InputError(f"a warp needs the array `{missing[0]}`")
        return cls(*(arrays[name] for name in names))

    def to_arrays(self) -> dict[str, Array]:
        """Return the whole warp as named arrays, as `numpy.savez` takes them."""
        return {"matrix": self.matrix, "lattice": self.lattice, "displacements": self.displacements}

    def map(self, coordinates: Array) -> Array:
        moved = fields.displaced(self.displacements, self._indices(coordinates))
        return mapped(self.matrix @ self.lattice, moved).reshape(coordinates.shape)

    def jacobian(self, points: ArrayLike) -> Array:
        points = np.asarray(points, float)
        indices = self._indices(np.moveaxis(points, -1, 0))
        shifts, *slopes = fields.interpolated(self.displacements, indices, slopes=True)
        inner = np.transpose(slopes) + np.eye(self.dims)
        outer = Transform(self.matrix @ self.lattice).jacobian((indices + shifts).T)
        product = outer @ inner @ np.linalg.inv(self.lattice[:-1, :-1])
        return np.reshape(product, (*points.shape, self.dims))

    def inverse(self) -> Transform:
        return InverseWarp(self)

    def _indices(self, coordinates: Array) -> Array:
        return mapped(np.linalg.inv(self.lattice), coordinates.reshape(self.dims, -1))


class InverseWarp(Transform):
    """The transform that undoes a warp. It is solved at each point, so the two agree closely."""

    is_matrix = False
    warp: Warp

    def __init__(self, warp: Warp) -> None:
        super().__init__(Transform(warp.matrix).inverse().matrix)
        object.__setattr__(self, "warp", warp)

    def map(self, coordinates: Array) -> Array:
        lattice = self.warp.lattice
        targets = mapped(np.linalg.solve(lattice, self.matrix), coordinates.reshape(self.dims, -1))
        found = fields.undisplaced(self.warp.displacements, targets)
        return mapped(lattice, found).reshape(coordinates.shape)

    def jacobian(self, points: ArrayLike) -> Array:
        return np.linalg.inv(self.warp.jacobian(self(points)))

    def inverse(self) -> Transform:
        return self.warp
