"""Fuzzy c-means, which gives EM its first components."""

import numpy as np

from smmseg.image import Array
from smmseg.mixture.components import Components

OUTLIER_DISTANCE = (
    15  # In standard deviations. A cosmic ray must not outweigh the rest of an image.
)


def quantile_centres(points: Array, classes: int) -> Array:
    """Return (K, D) means of equal shares of (D, N) points, cut along their principal axis."""
    axis = np.linalg.eigh(np.atleast_2d(np.cov(points, ddof=0)))[1][:, -1]
    order = np.argsort(axis * np.copysign(1, axis.sum()) @ points)
    shares = np.array_split(points[:, order], classes, axis=1)
    return np.array([share.mean(axis=1, dtype=float) for share in shares])


def fuzzy_c_means(
    points: Array, centres: Array, scale_floor: Array | float, iterations: int = 30
) -> Components:
    """Return Gaussian components for (D, N) points, starting from (K, D) centres.

    The fuzzifier is the usual 2, so a membership is proportional to 1 / distance². An
    imagined class at the distance `OUTLIER_DISTANCE` from every point takes the outliers.
    """
    for _ in range(iterations + 1):
        means, residuals = centres, points - centres.astype(np.float32)[..., None]
        closeness = 1 / (np.einsum("kdn,kdn->kn", residuals, residuals) + 1e-8)
        weights = np.square(closeness / (closeness.sum(axis=0) + OUTLIER_DISTANCE**-2)) + 1e-20
        weights /= weights.sum(axis=1, keepdims=True)
        centres = weights @ points.T
        if np.abs(centres - means).max() < 1e-3:
            break
    scatter = (residuals * weights[:, None]).astype(float) @ residuals.mT
    return Components(means.astype(float), scatter + scale_floor * np.eye(len(points)))
