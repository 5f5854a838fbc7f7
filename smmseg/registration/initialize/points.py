"""A starting transform from points that the user has matched."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.image import Array
from smmseg.settings.registration import MotionModel, RegisterSettings
from smmseg.transforms.matrices import affine, mapped
from smmseg.transforms.transform import Transform

FLAT = 1e-3  # Points that are this much thinner than they are long do not span that direction.


def fit_points(
    fixed: ArrayLike, moving: ArrayLike, model: Literal["auto", MotionModel, "deformable"] = "auto"
) -> Transform:
    """Return the transform that best takes points of the reference to their matches in an image.

    Args:
        fixed: Shape (N, 2) or (N, 3), in the coordinates of `Transform`.
        moving: The same points in the other image.
        model: The freest motion allowed: affine for "auto" and "deformable". A narrower one is
            taken if the points do not determine it, so one point gives a translation.

    Examples:
        >>> fit_points([[0, 0], [10, 0]], [[5, 5], [5, 25]])([0, 10]).round()
        array([-15.,   5.])
    """
    model = RegisterSettings(model=model).model
    source, target = _checked(fixed, moving)
    dims = len(source)
    (before, ours), (after, theirs) = _centred(source), _centred(target)
    rank = min(np.linalg.matrix_rank(points, rtol=FLAT) for points in (ours, theirs))
    if model == "projective" and (found := _homography(source, target)) is not None:
        return Transform(found)
    if model == "translation" or rank < dims - 1:
        linear = np.eye(dims)
    elif model in ("rigid", "similarity") or rank < dims:
        linear = _similarity(ours, theirs, zoom=model != "rigid")
    else:
        linear = np.linalg.lstsq(ours.T, theirs.T)[0].T
    return Transform(affine(linear, after - linear @ before))


def _checked(fixed: ArrayLike, moving: ArrayLike) -> tuple[Array, Array]:
    """Return both sets of points with shape (dims, N)."""
    try:
        source, target = np.array([fixed, moving], float).swapaxes(1, -1)
    except (TypeError, ValueError):
        source = target = np.empty(0)
    if source.ndim != 2 or len(source) not in (2, 3) or not source.size:
        raise InputError("matched points must be two arrays of one shape, (N, 2) or (N, 3)")
    if not np.isfinite([source, target]).all():
        raise InputError("matched points must be finite")
    return source, target


def _centred(points: Array) -> tuple[Array, Array]:
    centre = points.mean(axis=1)
    return centre, points - centre[:, None]


def _similarity(source: Array, target: Array, zoom: bool) -> Array:
    """Return the rotation, with or without a zoom, that best matches centred points (Umeyama)."""
    left, values, right = np.linalg.svd(target @ source.T)
    signs = np.append(np.ones(len(source) - 1), np.sign(np.linalg.det(left @ right)))
    scale = values @ signs / np.square(source).sum() if zoom else 1
    return np.asarray(scale * (left * signs) @ right)


def _homography(source: Array, target: Array) -> Array | None:
    """Return the normalised direct linear transform, or None if the points do not determine it."""
    dims, count = source.shape
    scalings = [
        np.linalg.inv(affine((points.std() or 1) * np.eye(dims), centre))
        for centre, points in map(_centred, (source, target))
    ]
    ours = np.vstack([mapped(scalings[0], source), np.ones(count)])
    rows = np.zeros((dims, count, dims + 1, dims + 1))
    rows[range(dims), :, range(dims)] = ours.T
    rows[:, :, -1] = -mapped(scalings[1], target)[..., None] * ours.T
    system = rows.reshape(dims * count, -1)
    if np.linalg.matrix_rank(system, rtol=FLAT) < system.shape[1] - 1:
        return None
    found = np.linalg.eigh(system.T @ system)[1][:, 0].reshape(dims + 1, -1)
    matrix = np.linalg.solve(scalings[1], found @ scalings[0])
    return np.asarray(matrix / (matrix[-1] @ np.append(source.mean(axis=1), 1)))
