"""The motion models, as Lie groups: a step is the exponential of a sum of generators."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Self, get_args

import numpy as np

from smmseg.image import Array
from smmseg.settings.registration import MotionModel
from smmseg.transforms.matrices import affine, exponential

MODELS: tuple[MotionModel, ...] = get_args(MotionModel)
"""From the narrowest to the freest. Each holds those before it."""


@cache
def generators(model: MotionModel, dims: int) -> Array:
    """Return the model's infinitesimal motions, shape (M, dims + 1, dims + 1).

    They begin with those of the narrower models: shifts, turns, a zoom, stretches, tilts.
    """
    unit = np.eye((dims + 1) ** 2).reshape((dims + 1,) * 4)  # unit[i, j] has a 1 at (i, j).
    axes, planes = range(dims), list(combinations(range(dims), 2))
    added = (
        [unit[i, dims] for i in axes],
        [unit[j, i] - unit[i, j] for i, j in planes],
        [sum(unit[i, i] for i in axes)],
        [unit[j, i] + unit[i, j] for i, j in planes] + [unit[i, i] - unit[0, 0] for i in axes[1:]],
        [unit[dims, i] for i in axes],
    )
    basis = np.concatenate(added[: MODELS.index(model) + 1])
    basis.flags.writeable = False
    return basis


def parameters(matrices: Array, model: MotionModel) -> Array:
    """Return the (..., M) multiples of the generators that come nearest to (..., n, n) matrices.

    Multiples of the identity, which move nothing, are left out.
    """
    size = matrices.shape[-1]
    motions = matrices - matrices[..., -1:, -1:] * np.eye(size)
    return np.asarray(motions.reshape(*matrices.shape[:-2], -1) @ _dual(model, size - 1))


@cache
def _dual(model: MotionModel, dims: int) -> Array:
    return np.linalg.pinv(generators(model, dims).reshape(-1, (dims + 1) ** 2))


def middle(poses: Array, model: MotionModel) -> Array:
    """Return the motion of a model from which (N, n, n) poses depart by nothing on average."""
    basis, centre = generators(model, poses.shape[-1] - 1), poses[0]
    for _ in range(12):
        moves = poses @ np.linalg.inv(centre)
        moves /= moves[:, -1:, -1:]
        step = parameters((moves - np.linalg.inv(moves)).mean(axis=0) / 2, model)
        centre = exponential(np.tensordot(step, basis, 1)) @ centre
    return np.asarray(centre)


@dataclass(frozen=True, eq=False)
class Motion:
    """A model's parameters at some points, scaled so that each moves them by about one unit.

    Attributes:
        model: The motions allowed.
        frame: The matrix from coordinates in which the points have a mean of 0 and a mean square
            of 1. The generators act there.
        velocities: Shape (M, dims, N): how fast each parameter moves each point.
    """

    model: MotionModel
    frame: Array
    velocities: Array

    @classmethod
    def at(cls, points: Array, model: MotionModel) -> Self:
        """Return the parameters of a model for points of shape (dims, ...)."""
        dims = len(points)
        flat = points.reshape(dims, -1)
        centre = flat.mean(axis=1)
        centred = (flat - centre[:, None]).astype(np.float32)
        radius = float(np.sqrt(np.vecdot(centred, centred).sum() / flat.shape[1])) or 1.0
        centred /= radius
        basis = generators(model, dims).astype(np.float32)
        velocities = basis[:, :-1, :-1] @ centred + basis[:, :-1, -1:]
        if model == "projective":
            velocities[-dims:] = -centred[:, None] * centred
        return cls(model, affine(radius * np.eye(dims), centre), velocities)

    @property
    def radius(self) -> float:
        """The root mean square distance of the points from their centre."""
        return float(self.frame[0, 0])

    def costs(self) -> Array:
        """Return how much each parameter counts as motion: a shift least, a change of shape most.

        So a disc is shifted rather than rolled, and an oval is turned rather than stretched.
        """
        dims, order = len(self.frame) - 1, np.arange(len(self.velocities))
        return np.select([order < dims, order < len(generators("rigid", dims))], [0.02, 0.06], 1)

    def metric(self) -> Array:
        """Return the (M, M) matrix G for which θᵀGθ is the points' mean square displacement."""
        flat = self.velocities.reshape(len(self.velocities), -1)
        return np.asarray(flat @ flat.T / self.velocities.shape[-1], float)

    def jacobian(self, gradients: Array) -> Array:
        """Return the (..., M, N) derivatives of intensity, given (..., dims, N) gradients."""
        return np.asarray(np.einsum("...an,man->...mn", gradients, self.velocities))

    def steps(self, matrices: Array) -> Array:
        """Return the (..., M) parameters of (..., n, n) matrices, to first order."""
        local = np.linalg.solve(self.frame, matrices @ self.frame)
        return parameters(local / local[..., -1:, -1:], self.model) * self.radius

    def matrices(self, steps: Array) -> Array:
        """Return the homogeneous matrix for each row of parameters, shape (..., M)."""
        basis = generators(self.model, len(self.frame) - 1)
        moves = exponential(np.einsum("...m,mij->...ij", steps / self.radius, basis))
        return np.asarray(self.frame @ moves @ np.linalg.inv(self.frame))
