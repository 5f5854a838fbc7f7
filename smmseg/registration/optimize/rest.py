"""A motion that the scene does not determine, such as the turn of a disc, stays at rest."""

from collections.abc import Sequence

import numpy as np

from smmseg.image import Array
from smmseg.registration.optimize.information import principal_motions
from smmseg.registration.optimize.joint_mixture import observe
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import MIDDLE, SIDE, NoOverlapError, View, pixel_for
from smmseg.registration.quality.agreement import FEW_PATCHES, fits_better
from smmseg.settings.registration import MotionModel
from smmseg.transforms.matrices import relative
from smmseg.transforms.motion import Motion


def at_rest(motion: Motion, curvature: Array, poses: Array) -> Array:
    """Return (N, n, n) poses with the least motion that an (M, M) curvature leaves open."""
    values, vectors = principal_motions(motion, curvature)
    loose, costs = vectors[:, values == 0], motion.costs()
    undoing = loose @ np.linalg.pinv(costs[:, None] * loose) * costs
    for _ in range(4 if loose.size else 0):
        poses = poses @ motion.matrices(motion.steps(np.linalg.inv(poses)) @ undoing.T)
    return poses


def rested(pyramids: Sequence[Pyramid], poses: Array, model: MotionModel) -> Array:
    """Return a group's poses, in the first image's space, at rest where that fits as well.

    Thumbnails show what is open, as they hold little noise. Full resolution has the last word.
    """
    dims, poses = pyramids[0].dims, relative(poses, poses[0])
    view = View(pyramids, poses, pixel_for(pyramids, poses, MIDDLE[dims] // 2))
    try:
        points = view.patches(FEW_PATCHES * SIDE**dims)
        motion = Motion.at(points, model)
        pixels, jacobians = observe(view, poses, points, motion)
    except NoOverlapError:
        return poses
    # Noise drops out of a product of two images. It is signed by, and heeds, patches that agree.
    values = pixels.values.reshape(len(poses), -1, points.shape[-1])
    values = values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-20)
    weights = np.tile((values[1:] * values[:-1]).sum(axis=1) ** 5, values.shape[1])
    curvature = (jacobians[1:] * weights[:, None] @ jacobians[:-1].mT).sum(axis=0)
    still = at_rest(motion, curvature, poses)
    if still is poses:
        return poses
    # A short way back would show no difference, so the test goes two thumbnail pixels or more.
    steps = motion.steps(np.linalg.solve(poses, still))
    lengths = np.sqrt(np.vecdot(steps @ motion.metric(), steps))[:, None] / (2 * view.pixel)
    probes = poses @ motion.matrices(steps / lengths.clip(1e-9, 1))
    probes = np.where(lengths[..., None] < 1, probes, still)
    for image in range(1, len(poses)):
        if not fits_better([pyramids[0], pyramids[image]], poses[image], probes[image], 2**20):
            poses[image] = still[image]
    return poses
