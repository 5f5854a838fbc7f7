"""How firmly the images hold their poses, and which models do justice to that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.settings.registration import MotionModel
from smmseg.transforms.matrices import exponential
from smmseg.transforms.motion import MODELS, Motion, generators, parameters

UNDETERMINED = 0.01  # A motion is, below this share of the curvature of the best determined one.
SIGNIFICANT = 50.0  # The χ² by which a freer model must do better.
NOTICEABLE = 0.2  # The pixels by which it must differ too, if it changes sizes or shapes.


@dataclass(frozen=True, eq=False)
class Information:
    """How firmly a fit holds each of N images, in the M parameters of its model.

    Attributes:
        motion: The parameters.
        pixel: The resolution of the fit.
        frames: Shape (N, n, n): `motion.frame`, continued into each image's own space.
        axes: Shape (N, M, M): rows that measure independent motions, each of which moves the
            points by one unit.
        precisions: Shape (N, M): 1 / the variance of each, or 0 if the images leave it open.
    """

    motion: Motion
    pixel: float
    frames: Array
    axes: Array
    precisions: Array

    @classmethod
    def of(
        cls, motion: Motion, pixel: float, poses: Array, curvatures: Array, gradients: Array
    ) -> Self:
        """Measure a fit by how far its blocks disagree, which counts noise and misfit alike.

        Args:
            motion: The parameters.
            pixel: The resolution of the fit.
            poses: Shape (N, n, n).
            curvatures: Shape (N, M, M): the cost's Hessian, without the part that is noise.
            gradients: Shape (N, M, B): each block's part of the cost's gradient, at the minimum.
        """
        values, vectors = principal_motions(motion, curvatures)
        scatter = np.square(vectors.mT @ gradients).sum(axis=2)
        dispersions = (scatter / np.where(values > 0, values, np.inf)).mean(axis=1, keepdims=True)
        axes = np.linalg.inv(vectors)
        return cls(motion, pixel, poses @ motion.frame, axes, values / (dispersions + 1e-30))

    def __getitem__(self, images: slice) -> Self:
        return replace(
            self,
            frames=self.frames[images],
            axes=self.axes[images],
            precisions=self.precisions[images],
        )

    def narrowed(self, poses: Array, model: MotionModel) -> tuple[Array, Array]:
        """Return the poses of a narrower model that fit best, and their (N, M) departures."""
        basis = generators(model, poses.shape[-1] - 1)
        inverses = np.linalg.inv(poses)
        found = _nearest(poses, inverses @ self.frames[..., -1:], model)
        local = np.linalg.inv(self.frames)[:, None] @ basis @ self.frames[:, None]
        design = self.axes @ parameters(local, self.motion.model).mT * self.motion.radius
        weights = self.precisions + 1e-6 * self.precisions[:, -1:] + 1e-30
        weighted = design.mT * weights[:, None]
        departures = self._along_axes(found @ inverses)[..., None]
        steps = -np.linalg.solve(weighted @ design, weighted @ departures)
        moves = exponential(np.tensordot(steps[..., 0], basis, 1))
        return moves @ found, (departures + design @ steps)[..., 0]

    def _along_axes(self, moves: Array) -> Array:
        """Return the (N, M) lengths of small motions of the images' own spaces."""
        local = np.linalg.solve(self.frames, moves @ self.frames)
        steps = parameters(local / local[:, -1:, -1:], self.motion.model) * self.motion.radius
        return np.asarray(np.vecdot(self.axes, steps[:, None]))


def principal_motions(motion: Motion, curvatures: Array) -> tuple[Array, Array]:
    """Return the curvatures along independent unit motions, 0 if slight, and those as columns."""
    unit = np.linalg.inv(np.linalg.cholesky(motion.metric() + 1e-9 * np.eye(curvatures.shape[-1])))
    values, vectors = np.linalg.eigh(unit @ (curvatures + curvatures.mT) @ unit.T / 2)
    held = values > UNDETERMINED * np.abs(values).max(axis=-1, keepdims=True)
    return held * values, unit.T @ vectors


def _nearest(poses: Array, centres: Array, model: MotionModel) -> Array:
    """Return motions of a model that agree with the poses at (N, n, 1) homogeneous points."""
    dims = poses.shape[-1] - 1
    centres = centres / centres[:, -1:]
    poses = poses / (poses[:, -1:] @ centres)
    targets = (poses @ centres)[:, :-1]
    linear = poses[:, :-1, :-1] - targets * poses[:, -1:, :-1]
    if model == "translation":
        linear = np.eye(dims)
    elif model != "affine":
        left, zooms, right = np.linalg.svd(linear)
        linear = left @ right * (1 if model == "rigid" else zooms.mean(axis=1)[:, None, None])
    found = np.tile(np.eye(dims + 1), (len(poses), 1, 1))
    found[:, :-1, :-1], found[:, :-1, -1:] = linear, targets - linear @ centres[:, :-1]
    return found


def unbeaten(fits: Sequence[tuple[Information, Array]]) -> list[tuple[MotionModel, list[Array]]]:
    """Return the models that no freer one clearly beats, narrowest first, with each fit's poses.

    A freer model wins if its gain is both significant and noticeable, in one image or in all.
    """
    freest, dims = fits[0][0].motion.model, fits[0][1].shape[-1] - 1
    precisions = np.concatenate([information.precisions for information, _ in fits])
    pixels = np.concatenate([np.full(len(poses), each.pixel) for each, poses in fits])
    poses, departures = {freest: [poses for _, poses in fits]}, {freest: 0 * precisions}
    models = MODELS[: MODELS.index(freest) + 1]
    for model in models[:-1]:
        found = [information.narrowed(free, model) for information, free in fits]
        poses[model] = [narrow for narrow, _ in found]
        departures[model] = np.concatenate([gaps for _, gaps in found]) * (precisions > 0)

    def loses(narrow: MotionModel, free: MotionModel) -> bool:
        squares = np.square(departures[narrow] - departures[free])
        least = pixels * (NOTICEABLE / 4 if free == "rigid" else NOTICEABLE)
        gains = (squares * precisions).sum(axis=1) * (squares.sum(axis=1) > least**2)
        chance = len(generators(free, dims)) - len(generators(narrow, dims))
        return bool(max(gains.max(), (gains - 2 * chance).sum()) > SIGNIFICANT)

    beaten = {narrow for narrow, free in combinations(models, 2) if loses(narrow, free)}
    return [(model, poses[model]) for model in models if model not in beaten]
