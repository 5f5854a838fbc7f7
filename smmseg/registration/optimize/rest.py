"""A motion that the scene does not determine, such as the turn of a disc, stays at rest."""

from collections.abc import Sequence

import numpy as np

from smmseg.image import Array
from smmseg.registration.optimize.information import principal_motions
from smmseg.registration.optimize.joint_mixture import observe
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import MIDDLE, SIDE, NoOverlapError, View, pixel_for
from smmseg.registration.quality.agreement import EQUAL, FEW_PATCHES, agreement
from smmseg.settings.registration import MotionModel
from smmseg.transforms.matrices import relative
from smmseg.transforms.motion import Motion


def at_rest(motion: Motion, curvature: Array, poses: Array) -> Array:
    """Return (N, n, n) poses with the least motion that an (M, M) curvature leaves open.

    A shift counts for little, so that a disc is shifted rather than rolled.
    """
    values, vectors = principal_motions(motion, curvature)
    loose, dims = vectors[:, values == 0], poses.shape[-1] - 1
    costs = np.where(np.arange(len(values)) < dims, 0.05, 1)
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

    def score(image: int, pose: Array) -> float:
        return agreement([pyramids[0], pyramids[image]], pose, thumbnail_size=2**20).fit

    as_good = [score(i, still[i]) >= EQUAL * score(i, poses[i]) for i in range(1, len(poses))]
    return np.where(np.reshape([False, *as_good], (-1, 1, 1)), still, poses)
