"""Block matching, which turns a guess of the search into a pose that the mixture can finish.

It sees several pixels further than a gradient does, so it also finds the stretch and shear that
the search does not try.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from smmseg.image import Array
from smmseg.mixture import Window
from smmseg.registration.pyramid.edges import normals, orientations
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import View
from smmseg.settings.registration import MotionModel
from smmseg.transforms.motion import Motion

REACH = {2: 4, 3: 2}  # The largest displacement of a block, in steps of the lattice.
BLOCKS = {2: 6, 3: 4}  # Along each axis.
ROUNDS = 8


def match_blocks(
    pair: Sequence[Pyramid], pose: Array, thumbnail_size: int, model: MotionModel, edge_floor: float
) -> Array:
    """Return a better pose of the second image in the first one's space.

    Args:
        pair: The images.
        pose: The pose so far.
        thumbnail_size: The resolution, in pixels across the smaller image.
        model: The motions allowed.
        edge_floor: As for `normals`.
    """
    view, dims = View.of_pair(pair, pose, thumbnail_size), pair[0].dims
    lattice, reach = view.lattice(thumbnail_size**dims), REACH[dims]
    points, grid = lattice.points(), lattice.shape
    first, second = _fields(view, points, edge_floor)
    padded = np.pad(second, [(0, 0)] + [(reach, reach)] * dims)
    shifted = sliding_window_view(padded, grid, axis=tuple(range(1, dims + 1)))
    scores = _block_means(np.einsum("c...,c...->...", first, shifted), grid)
    shifts = np.indices((2 * reach + 1,) * dims).reshape(dims, -1) - reach
    votes = np.maximum(scores.reshape(shifts.shape[1], -1), 0).astype(float) ** 2
    motion = Motion.at(_block_means(points, grid), model)
    velocities = np.linalg.solve(lattice.matrix[:-1, :-1], motion.velocities)
    return np.asarray(pose @ motion.matrices(_consensus(votes, shifts, velocities)))


def _fields(view: View, points: Array, edge_floor: float) -> Array:
    """Return the orientations of each image, less their local mean: shape (2, C, *grid)."""
    _, gradients, valid = view.sample(points)
    weights = valid.reshape(2, 1, *points.shape[1:]).astype(np.float32)
    fields = orientations(normals(gradients * valid[:, None], edge_floor))
    fields = fields.reshape(2, -1, *points.shape[1:])
    window = Window.box([REACH[len(points)] - 1] * len(points))
    fields -= window.sum(fields) * (weights / np.maximum(window.sum(weights), 1))
    return fields


def _block_means(fields: Array, grid: tuple[int, ...]) -> Array:
    """Average over blocks of the trailing grid axes."""
    for length in grid:
        blocks = min(BLOCKS[len(grid)], length)
        members = np.arange(length)[:, None] * blocks // length == np.arange(blocks)
        shares = (members / members.sum(axis=0)).astype(fields.dtype)
        fields = np.moveaxis(fields, -len(grid), -1) @ shares
    return fields


def _consensus(votes: Array, shifts: Array, velocities: Array) -> Array:
    """Return the motion that the blocks' votes favour, by mean shift with a narrowing kernel.

    Args:
        votes: Shape (S, B): how well each block matches at each shift.
        shifts: Shape (dims, S).
        velocities: Shape (M, dims, B): how each parameter shifts each block.
    """
    step = np.zeros(len(velocities))
    flat = velocities.reshape(len(step), -1)
    half_squares = (shifts * shifts).sum(axis=0)[:, None] / 2
    for width in np.geomspace(shifts.max() * 0.6, 0.6, ROUNDS):
        expected = (step @ flat).reshape(len(shifts), -1)
        closeness = shifts.T @ expected - half_squares - (expected * expected).sum(axis=0) / 2
        weights = votes * np.exp(closeness / width**2)
        totals = weights.sum(axis=0)
        normal = (velocities * totals).reshape(flat.shape) @ flat.T
        normal += (1e-3 * normal.diagonal().mean() + 1e-30) * np.eye(len(step))
        step += np.linalg.solve(normal, flat @ (shifts @ weights - totals * expected).ravel())
    return step
