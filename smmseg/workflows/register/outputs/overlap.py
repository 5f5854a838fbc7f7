"""The part of the reference that every image covers."""

from collections.abc import Sequence

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.transforms import Transform
from smmseg.transforms.windows import indices_of, shared_points

BETWEEN = 0.5  # In pixels: how much more a bend may be between the points that measure it.


def common_box(
    reference: Geometry, images: Sequence[tuple[Geometry, Transform]]
) -> list[tuple[int, int]] | None:
    """Return the start and stop on each axis of a large box inside all the grids, if one is found.

    Each side of each grid is a half-space in the reference's indices. The box starts as the whole
    reference and gives up one layer of pixels at a time: the one that brings its worst corner
    furthest in for the share of the box that is lost.
    """
    itself = reference, Transform.identity(len(reference.shape))
    sides = np.concatenate([_sides(reference, *image) for image in (itself, *images)])
    normals, offsets = sides[:, :-1], sides[:, -1]
    first, last = np.zeros(len(reference.shape), int), np.array(reference.shape) - 1
    while (first <= last).all():
        outside = np.maximum(normals * first, normals * last).sum(axis=1) + offsets
        if outside.max() < 0:
            return list(zip(first.tolist(), (last + 1).tolist(), strict=True))
        normal = normals[outside.argmax()]
        axis = np.argmax(np.abs(normal) * (last - first + 1))
        if normal[axis] > 0:
            last[axis] -= 1
        else:
            first[axis] += 1
    return None


def _sides(reference: Geometry, grid: Geometry, transform: Transform) -> Array:
    """Return rows (n, d) such that reference index x falls in the grid wherever n·x + d < 0."""
    to_index = np.linalg.solve(grid.index_to_point, transform.matrix @ reference.index_to_point)
    to_index *= np.sign(to_index[-1] @ [*np.divide(reference.shape, 2), 1])
    lowest, highest = np.full(len(grid.shape), -0.5), np.array(grid.shape) - 0.5
    if not transform.is_matrix:
        inward, outward = _bend(reference, grid, transform)
        lowest, highest = lowest + inward, highest - outward
    lower = lowest[:, None] * to_index[-1] - to_index[:-1]
    return np.concatenate([lower, to_index[:-1] - highest[:, None] * to_index[-1]])


def _bend(reference: Geometry, grid: Geometry, transform: Transform) -> tuple[Array, Array]:
    """Return how far the transform strays from its matrix, down and up each axis of the grid."""
    points = shared_points(Transform(transform.matrix), reference, grid)
    bent, straight = (
        indices_of(t.map(points), grid) for t in (transform, Transform(transform.matrix))
    )
    gaps = np.nan_to_num(bent - straight)
    return BETWEEN - gaps.min(axis=1, initial=0), BETWEEN + gaps.max(axis=1, initial=0)
