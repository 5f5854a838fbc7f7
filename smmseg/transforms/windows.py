"""Parts of a grid: where their points lie in the whole, and which part a transform reads."""

from collections.abc import Sequence

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array, Mask
from smmseg.tiling import Box
from smmseg.transforms.matrices import affine
from smmseg.transforms.transform import Transform

NODES = 33  # Along each axis of a lattice: enough to follow a warp or a map projection.


def from_part(whole: Geometry, box: Sequence[slice]) -> Transform:
    """Return the transform from the points of `whole.cropped(box)` to those of `whole`."""
    corner = np.array([part.start or 0 for part in box])
    return _from_indices(whole, affine(np.eye(len(corner)), corner))


def from_coarser(whole: Geometry, step: int) -> Transform:
    """Return the transform from the points of `whole.coarser(step)` to those of `whole`."""
    dims = len(whole.shape)
    return _from_indices(whole, affine(step * np.eye(dims), np.full(dims, (step - 1) / 2)))


def _from_indices(whole: Geometry, to_whole: Array) -> Transform:
    if whole.in_world_space:  # Its points are the same on every grid.
        return Transform.identity(3)
    return Transform(whole.index_to_point @ to_whole @ whole.index_to_point.T)


def lattice(grid: Geometry, nodes: int = NODES) -> Array:
    """Return (dims, N) points that are spread evenly from one corner of the grid to the other."""
    axes = np.meshgrid(*(np.linspace(0, size - 1, nodes) for size in grid.shape), indexing="ij")
    return Transform(grid.index_to_point).map(np.reshape(axes, (len(axes), -1)))


def indices_of(points: Array, grid: Geometry) -> Array:
    """Return the fractional array indices of (dims, N) points."""
    with np.errstate(invalid="ignore"):
        return Transform(grid.index_to_point).inverse().map(points)


def is_within(points: Array, grid: Geometry) -> Mask:
    """Return whether each of (dims, N) points falls in a pixel of the grid."""
    indices = indices_of(points, grid).T
    return np.asarray(((indices >= -0.5) & (indices < np.array(grid.shape) - 0.5)).all(axis=1))


def shared_points(transform: Transform, grid: Geometry, other: Geometry) -> Array:
    """Return (dims, N) points of `grid` that the transform takes into `other`, of any size."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ours, theirs = lattice(grid), transform.inverse().map(lattice(other))
        inside = is_within(transform.map(ours), other)
    return np.hstack([ours[:, inside], theirs[:, is_within(theirs, grid)]])


def box_around(points: Array, grid: Geometry, margin: float = 0) -> Box:
    """Return the part of the grid, of at least one pixel, that holds (dims, N) points."""
    indices, last = indices_of(points, grid), np.array(grid.shape) - 1
    if not np.isfinite(indices).all():
        return grid.whole
    starts = np.floor(indices.min(axis=1) - margin).clip(0, last).astype(int)
    stops = np.ceil(indices.max(axis=1) + margin).clip(0, last).astype(int) + 1
    return tuple(map(slice, starts.tolist(), stops.tolist()))
