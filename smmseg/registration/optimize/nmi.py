"""The pairwise baseline: normalised mutual information, (H(A) + H(B)) / H(A, B)."""

from dataclasses import replace

import numpy as np

from smmseg.image import Array
from smmseg.registration.optimize.joint_mixture import (
    FEWEST_POINTS,
    Alignment,
    Effort,
    align_by_mixture,
)
from smmseg.registration.pyramid.views import NoOverlapError, View
from smmseg.settings import RegisterSettings
from smmseg.settings.registration import MotionModel
from smmseg.transforms.motion import Motion
from smmseg.transforms.spline import basis

BINS = 32
TAILS = 0.2  # The percentage of values at each end that falls outside the histogram's range.
FIRST_STEP = 0.5  # In pixels.


def align_by_nmi(
    view: View, model: MotionModel, settings: RegisterSettings, effort: Effort
) -> Alignment:
    """Move the second image of a view uphill, by steps that halve whenever they turn back."""
    points = view.lattice(2 * effort.samples).jittered()
    motion, poses = Motion.at(points, model), view.poses.copy()
    fixed, _, inside = view.levels[0].sample(poses[0], points)
    length, last = FIRST_STEP, np.zeros(len(motion.velocities))
    for _ in range(effort.steps):
        moving, gradients, valid = view.levels[1].sample(poses[1], points)
        valid &= inside
        if np.count_nonzero(valid) < FEWEST_POINTS:
            raise NoOverlapError
        scores = motion.jacobian(gradients)[:, valid] * nmi(fixed[valid], moving[valid])[1]
        # The scatter of the points' own gradients stands in for the Hessian.
        gradient = scores.sum(axis=1)
        direction = np.linalg.lstsq(scores @ scores.T, gradient)[0]
        length = length / 2 if gradient @ last < 0 else min(1.1 * length, FIRST_STEP)
        last = direction / (np.linalg.norm(direction) + 1e-30)
        poses[1] = poses[1] @ motion.matrices(length * view.pixel * last)
        if length < effort.tolerance / 4:
            break
    # NMI is no likelihood, so one step of the mixture says how firmly the poses are held.
    there, once = replace(view, poses=poses), replace(effort, steps=1)
    return replace(align_by_mixture(there, model, settings, once, spatial=False), poses=poses)


def nmi(fixed: Array, moving: Array) -> tuple[float, Array]:
    """Return the NMI of paired values, and its derivative by each moving value.

    The histogram has cubic B-spline Parzen windows, which makes it differentiable.
    """
    (rows, row_weights, _), (columns, column_weights, slopes) = _windows(fixed), _windows(moving)
    cells = rows[:, None] * BINS + columns
    counts = np.bincount(cells.ravel(), (row_weights[:, None] * column_weights).ravel(), BINS**2)
    joint = np.maximum(counts.reshape(BINS, BINS) / len(fixed), 1e-12)
    shares = joint.sum(axis=1), joint.sum(axis=0), joint
    first, second, both = (-np.sum(share * np.log(share)) for share in shares)
    value = (first + second) / both
    by_cell = (value * np.log(joint) - np.log(shares[1])) / (both * len(fixed))
    return float(value), np.einsum("abn,an,bn->n", by_cell.take(cells), row_weights, slopes)


def _windows(values: Array) -> tuple[Array, Array, Array]:
    """Return the four bins of each value, their weights, and the weights' derivatives."""
    low, high = np.percentile(values, [TAILS, 100 - TAILS])
    gain = (BINS - 3.001) / (high - low or 1)
    positions = (values.clip(low, high) - low) * gain
    first = positions.astype(np.intp)
    weights, slopes = basis(positions - first)
    return (
        first + np.arange(4)[:, None],
        weights,
        slopes * (gain * (low < values) * (values < high)),
    )
