"""The part of the reference that every image covers."""

from collections.abc import Sequence

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.transforms import Transform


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
    """Return rows (n, d) such that n·x + d < 0 wherever reference index x falls in the grid."""
    to_index = np.linalg.solve(grid.index_to_point, transform.matrix @ reference.index_to_point)
    lower, upper = -to_index[:-1], to_index[:-1]
    lower[:, -1] -= 0.5
    upper[:, -1] -= np.array(grid.shape) - 0.5
    return np.concatenate([lower, upper])
