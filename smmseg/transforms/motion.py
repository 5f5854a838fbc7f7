"""The motion models, as Lie groups: a step is the exponential of a sum of generators."""

from dataclasses import dataclass
from itertools import combinations, product
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.settings.registration import MotionModel
from smmseg.transforms.matrices import affine, exponential


def generators(model: MotionModel, dims: int) -> Array:
    """Return the model's infinitesimal motions, shape (M, dims + 1, dims + 1), shifts first."""
    unit = np.eye((dims + 1) ** 2).reshape((dims + 1,) * 4)  # unit[i, j] has a 1 at (i, j).
    axes = range(dims)
    shifts = [unit[i, dims] for i in axes]
    turns = [unit[j, i] - unit[i, j] for i, j in combinations(axes, 2)]
    linear = {
        "translation": [],
        "rigid": turns,
        "similarity": [*turns, sum(unit[i, i] for i in axes)],
        "affine": [unit[i, j] for i, j in product(axes, axes)],
        "projective": [unit[i, j] for i, j in product(range(dims + 1), axes)],
    }
    return np.array(shifts + linear[model])


@dataclass(frozen=True, eq=False)
class Motion:
    """A model's parameters at some points, scaled so that each moves them by about one unit.

    Attributes:
        generators: Shape (M, dims + 1, dims + 1), acting about the centroid of the points.
        velocities: Shape (M, dims, N): how fast each parameter moves each point.
    """

    generators: Array
    velocities: Array

    @classmethod
    def at(cls, points: Array, model: MotionModel) -> Self:
        """Return the parameters of a model for points of shape (dims, ...)."""
        dims = len(points)
        flat = points.reshape(dims, -1)
        centre = flat.mean(axis=1)
        centred = (flat - centre[:, None]).astype(np.float32)
        basis = generators(model, dims)
        radius = np.sqrt(np.vecdot(centred, centred).sum() / flat.shape[1])
        basis[dims:] /= radius
        basis[:, -1] /= radius
        single = basis.astype(np.float32)
        velocities = single[:, :-1, :-1] @ centred + single[:, :-1, -1:]
        if model == "projective":
            velocities -= single[:, -1:, :-1] @ centred * centred
        from_centre = affine(np.eye(dims), centre)
        return cls(from_centre @ basis @ np.linalg.inv(from_centre), velocities)

    def jacobian(self, gradients: Array) -> Array:
        """Return the (..., M, N) derivatives of intensity, given (..., dims, N) gradients."""
        return np.asarray(np.einsum("...an,man->...mn", gradients, self.velocities))

    def matrices(self, steps: Array) -> Array:
        """Return the homogeneous matrix for each row of parameters, shape (..., M)."""
        return exponential(np.einsum("...m,mij->...ij", steps, self.generators))
