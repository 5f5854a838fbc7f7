"""The mean of a series as a template, and one Newton step of every frame towards it.

A frame that is off by θ differs from the mean T by (∇T·V) θ, for the motion's velocities V. That
difference is projected on ψ·V, where ψ is ∇T under the Wiener filter that makes θ most precise.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from smmseg.image import Array, Mask
from smmseg.parallel import thread_map
from smmseg.registration.initialize.search import squared_frequencies
from smmseg.registration.optimize.information import Information, principal_motions
from smmseg.registration.optimize.joint_mixture import LONGEST_STEP
from smmseg.registration.optimize.rest import at_rest
from smmseg.registration.pyramid.views import BLOCKS
from smmseg.registration.quality.misfit import confirmed_distance
from smmseg.registration.series.frames import LOCAL, Frames
from smmseg.settings.registration import MotionModel
from smmseg.transforms.motion import Motion

SURVEYED = 32  # The frames from which the noise is measured.


@dataclass(frozen=True, eq=False)
class Step:
    """Where N frames would match their mean.

    Attributes:
        mean: Shape grid, NaN where too few frames are.
        poses: Shape (N, n, n).
        information: How firmly those are held.
    """

    mean: Array
    poses: Array
    information: Information
    _gradients: Array
    _curvatures: Array

    @classmethod
    def of(cls, frames: Frames, model: MotionModel) -> Self:
        """Compare the frames with their mean, block by block."""
        halves = np.array(thread_map(lambda first: _mean(frames, slice(first, None, 2)), (0, 1)))
        mean, grid = halves.mean(axis=0), halves.shape[1:]
        slopes = _slopes(halves)
        known = np.isfinite(slopes).all(axis=(0, 1)) & np.isfinite(mean)
        to_space = frames.grid.to_index[:-1, :-1].T.astype(np.float32)
        slopes = np.einsum("ab,hb...->ha...", to_space, np.where(known, slopes, 0))
        template = np.where(known, mean, 0)
        filtered = _weighted(slopes, frames, template, known)
        motion = Motion.at(frames.points, model)
        velocities = motion.velocities.reshape(-1, len(grid), *grid)

        def sums(box: tuple[slice, ...]) -> tuple[Array, ...]:
            def flat(fields: Array) -> Array:
                lead = fields.shape[: -len(grid)]
                return fields[(slice(None),) * len(lead) + box].reshape(*lead, -1)

            inside, own, speeds = flat(known), flat(template), flat(velocities)
            jacobians, probes = (
                np.einsum("han,man->hmn", flat(fields), speeds) * inside
                for fields in (slopes, filtered)
            )
            # Probes that are blind to the block's brightness and gain allow for changing light.
            level = (own - own.sum() / max(inside.sum(), 1)) * inside
            for nuisance in inside.astype(np.float32), level:
                probes -= (probes @ nuisance / (nuisance @ nuisance + 1e-20))[..., None] * nuisance
            # The noise of one half is not in the other, so it adds nothing to their product.
            curvature = (probes @ jacobians[::-1].mT).mean(axis=0)
            values, covered = flat(frames.values), flat(frames.covered).astype(np.float32)
            shares = covered @ (level * level) / (level @ level + 1e-20)
            pulls = (values - own) * covered @ probes.mean(axis=0).T
            return pulls, curvature * shares[:, None, None], values @ level, covered @ (own * level)

        parts = thread_map(sums, _blocks(grid))
        gradients, curvatures, found, expected = (
            np.array(each, float) for each in zip(*parts, strict=True)
        )
        gains = np.maximum(found.sum(axis=0) / (expected.sum(axis=0) + 1e-30), 0.1)
        gradients /= gains[:, None]
        curvature = curvatures.sum(axis=0)
        values, vectors = principal_motions(motion, curvature)
        lengths = np.vecdot(vectors.mT, gradients.sum(axis=0)[:, None]) / np.where(
            values > 0, values, np.inf
        )
        lengths /= np.maximum(
            np.linalg.norm(lengths, axis=1, keepdims=True) / (LONGEST_STEP * frames.pixel), 1
        )
        steps = -np.vecdot(vectors, lengths[:, None])
        gradients += np.vecdot(curvatures, steps[:, None])
        poses = at_rest(motion, curvature.mean(axis=0), frames.poses @ motion.matrices(steps))
        information = Information.of(
            motion, frames.pixel, poses, curvature, gradients.transpose(1, 2, 0)
        )
        return cls(mean, poses, information, gradients, curvatures)

    def distances(self, poses: Array, others: Array) -> Array:
        """Return how far apart two lots of poses put the points, as a root mean square."""
        steps = self.information.motion.steps(np.linalg.solve(poses, others))
        return np.asarray(np.linalg.norm(np.vecdot(self.information.axes, steps[:, None]), axis=1))

    def misfits(self, poses: Array, origin: Mask) -> Array:
        """Return the mean shift of each frame's blocks, at poses near its own.

        The shifts are measured from those of the frame marked in `origin`, or else from the mean.
        """
        departures = self.information.motion.steps(np.linalg.solve(self.poses, poses))
        dims = self.mean.ndim
        pulls = (self._gradients + np.vecdot(self._curvatures, departures[:, None]))[..., :dims]
        firmness = self._curvatures[..., :dims, :dims].trace(axis1=-2, axis2=-1).clip(0) / dims
        moves = pulls / np.where(firmness > 0, firmness, np.inf)[..., None]
        moves -= moves[:, origin].sum(axis=1, keepdims=True)
        blocks = (BLOCKS[dims],) * dims
        moves = moves.transpose(1, 2, 0).reshape(-1, dims, *blocks)
        return confirmed_distance(moves, firmness.T.reshape(-1, *blocks))


def _mean(frames: Frames, which: slice) -> Array:
    counts = frames.covered[which].view(np.uint8).sum(axis=0, dtype=np.uint16)
    enough = 4 * counts > len(frames.covered[which])
    return np.where(enough, frames.values[which].sum(axis=0) / np.maximum(counts, 1), np.nan)


def _slopes(fields: Array) -> Array:
    """Return the (H, dims, *grid) derivatives of (H, *grid) fields, to fourth order."""
    slopes = []
    for axis in range(1, fields.ndim):
        near, far = (np.roll(fields, -by, axis) - np.roll(fields, by, axis) for by in (1, 2))
        slopes.append((8 * near - far) / 12)
    return np.stack(slopes, axis=1)


def _weighted(slopes: Array, frames: Frames, template: Array, known: Array) -> Array:
    """Return the slopes of two halves' means, weighed against noise by frequency and by place."""
    grid, axes = template.shape, range(-template.ndim, 0)
    squares = squared_frequencies(grid)
    rings = np.rint(48 * squares**0.25).astype(np.intp)
    counts = np.bincount(rings.ravel()).clip(1)

    def by_ring(powers: Array) -> Array:
        return np.asarray(np.bincount(rings.ravel(), powers.real.sum(axis=0).ravel()) / counts)

    some = slice(None, None, len(frames.values) // SURVEYED or 1)
    residuals = (frames.values[some] - template) * (frames.covered[some] & known)
    noise = by_ring(np.abs(np.fft.rfftn(residuals[:: len(residuals) // 3], axes=axes)) ** 2)
    first, second = spectra = np.fft.rfftn(slopes, axes=axes)
    signal, total = by_ring(first * second.conj()), by_ring(np.abs(first + second) ** 2 / 4)
    # Chance alone would let in the many high frequencies, so two standard errors are taken off.
    signal -= 2 * (total - signal) / np.sqrt(counts)
    gains = (
        signal.clip(0) / (total + 1e-30) / (noise + 0.05 * np.sort(noise)[len(noise) // 2] + 1e-20)
    )
    spectra *= (gains / (gains.max() + 1e-30)).astype(np.float32)[rings]
    # Photon noise is greater where the scene is bright, and cells that flash are noise too.
    blur = np.exp(-2 * (np.pi * LOCAL) ** 2 * squares)
    variances = np.fft.irfftn(np.fft.rfftn(np.square(residuals).sum(axis=0)) * blur, grid, axes)
    usual = variances.mean() + 1e-20
    return np.asarray(np.fft.irfftn(spectra, grid, axes) / (variances.clip(0) / usual + 0.3))


def _blocks(grid: tuple[int, ...]) -> list[tuple[slice, ...]]:
    count = BLOCKS[len(grid)]
    return list(
        product(
            *([slice(n * k // count, n * (k + 1) // count) for k in range(count)] for n in grid)
        )
    )
