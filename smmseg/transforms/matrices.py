"""Homogeneous matrices, the form in which the inner loops hold a global motion."""

import numpy as np

from smmseg.image import Array


def mapped(matrix: Array, points: Array) -> Array:
    """Apply a homogeneous matrix, affine or projective, to points of shape (dims, ...)."""
    flat = points.reshape(len(points), -1)
    moved: Array = matrix[:-1, :-1] @ flat
    moved += matrix[:-1, -1:]
    if not is_affine(matrix):
        moved /= matrix[-1, :-1] @ flat + matrix[-1, -1]
    return moved.reshape(points.shape)


def pulled_back(matrix: Array, points: Array, gradients: Array) -> Array:
    """Return the (dims, N) gradients of f(matrix x) at the points x, given those of f."""
    pulled: Array = matrix[:-1, :-1].T.astype(np.float32) @ gradients
    if not is_affine(matrix):
        pulled -= matrix[-1, :-1, None] * (gradients * mapped(matrix, points)).sum(axis=0)
        pulled /= matrix[-1, :-1] @ points + matrix[-1, -1]
    return pulled


def is_affine(matrix: Array) -> bool:
    """Return whether the last row is 0, ..., 0, 1, up to rounding."""
    *slopes, corner = matrix[-1].tolist()
    return bool(max(map(abs, slopes)) < 1e-14 and abs(corner - 1) < 1e-12)


def relative(pose: Array, base: Array) -> Array:
    """Return poses that start from the image whose pose is `base`, instead of the shared space."""
    return np.asarray(pose @ np.linalg.inv(base))


def affine(linear: Array, shift: Array) -> Array:
    """Return the homogeneous matrix of x → linear x + shift."""
    matrix = np.eye(len(shift) + 1)
    matrix[:-1, :-1], matrix[:-1, -1] = linear, shift
    return matrix


def magnification(matrix: Array) -> float:
    """Return the factor by which a homogeneous matrix scales lengths at the origin, on average."""
    return float(
        abs(np.linalg.det(matrix) / matrix[-1, -1] ** len(matrix)) ** (1 / (len(matrix) - 1))
    )


def exponential(matrices: Array) -> Array:
    """Return the exponential of each matrix, by scaling, a short series and squaring."""
    squarings = 4 + int(np.log2(1 + np.abs(matrices[..., :-1, :-1]).max()))
    small = matrices / 2**squarings
    total = identity = np.eye(matrices.shape[-1])
    for order in range(8, 0, -1):
        total = identity + small @ total / order
    return np.linalg.matrix_power(total, 2**squarings)
