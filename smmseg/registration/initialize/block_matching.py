"""Block matching: where each part of one image finds its match in another.

It sees several pixels further than a gradient does. So it turns a guess of the search into a pose
that the mixture can finish, with the stretch and shear that the search does not try, and it
measures the misfit that a fit has left.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from smmseg.image import Array
from smmseg.mixture import Window
from smmseg.registration.pyramid.edges import normals, orientations
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import BLOCKS, View
from smmseg.settings.registration import MotionModel
from smmseg.transforms.motion import Motion

REACH = {2: 4, 3: 2}  # The largest displacement of a block, in steps of the lattice.


@dataclass(frozen=True, eq=False)
class BlockMatches:
    """How well each of B blocks of an image matches another image, at each of S shifts.

    Attributes:
        scores: Shape (S, B).
        shifts: Shape (dims, S), in steps of the lattice.
        steps: Shape (dims, dims): those steps, as columns, in the first image's space.
        centres: Shape (dims, *blocks), in that space.
    """

    scores: Array
    shifts: Array
    steps: Array
    centres: Array

    @classmethod
    def of(
        cls,
        pair: Sequence[Pyramid],
        pose: Array,
        thumbnail_size: int,
        edge_floor: float = 1.0,
        side: int | None = None,
        reach: int | None = None,
    ) -> Self:
        """Correlate the orientations of edges.

        Args:
            pair: The images.
            pose: That of the second in the first one's space.
            thumbnail_size: The resolution, in pixels across the smaller image.
            edge_floor: As for `normals`.
            side: The points along each axis of a block. By default there are `BLOCKS`.
            reach: The largest shift, in steps. By default `REACH`.
        """
        view, dims = View.of_pair(pair, pose, thumbnail_size), pair[0].dims
        lattice, reach = view.lattice(thumbnail_size**dims), reach or REACH[dims]
        counts = [max(n // side, 1) if side else min(BLOCKS[dims], n) for n in lattice.shape]
        rows = lattice.shape[0] // counts[0]
        lattice = lattice.resized((counts[0] * rows, *lattice.shape[1:]))
        points, grid = lattice.points(), lattice.shape
        first, second = _fields(view, points, edge_floor)
        padded = np.pad(second, [(0, 0)] + [(reach, reach)] * dims)
        shifted = sliding_window_view(padded, grid, axis=tuple(range(1, dims + 1)))
        # Summing the rows of a block as they are multiplied keeps the products small.
        bands = (
            np.moveaxis(each.reshape(*each.shape[:-dims], -1, rows, *grid[1:]), -dims, 1)
            for each in (first, shifted)
        )
        scores = _block_means(np.einsum("cr...,cr...->...", *bands), counts) / rows
        shifts = np.indices((2 * reach + 1,) * dims).reshape(dims, -1) - reach
        centres = _block_means(points, counts)
        scores = scores.reshape(shifts.shape[1], -1).astype(float)
        return cls(scores, shifts, lattice.matrix[:-1, :-1], centres)

    def consensus(self, model: MotionModel) -> Array:
        """Return the motion that the blocks favour, by mean shift with a narrowing kernel."""
        motion, shifts = Motion.at(self.centres, model), self.shifts
        velocities = np.linalg.solve(self.steps, motion.velocities)
        votes, step = np.maximum(self.scores, 0) ** 2, np.zeros(len(velocities))
        flat = velocities.reshape(len(step), -1)
        reluctance = np.diag(1e-3 + 0.05 * motion.costs() ** 2)
        half_squares = (shifts * shifts).sum(axis=0)[:, None] / 2
        for width in 0.6 * shifts.max() ** np.linspace(1, 0, 8):
            expected = (step @ flat).reshape(len(shifts), -1)
            closeness = shifts.T @ expected - half_squares - (expected * expected).sum(axis=0) / 2
            weights = votes * np.exp(closeness / width**2)
            totals = weights.sum(axis=0)
            normal = (velocities * totals).reshape(flat.shape) @ flat.T
            normal += (normal.diagonal().mean() + 1e-30) * reluctance
            step += np.linalg.solve(normal, flat @ (shifts @ weights - totals * expected).ravel())
        return motion.matrices(step)


def _fields(view: View, points: Array, edge_floor: float) -> Array:
    """Return the orientations of each image, less their local mean: shape (2, C, *grid)."""
    _, gradients, valid = view.sample(points)
    weights = valid.reshape(2, 1, *points.shape[1:]).astype(np.float32)
    fields = orientations(normals(gradients * valid[:, None], edge_floor))
    fields = fields.reshape(2, -1, *points.shape[1:])
    window = Window.box([REACH[len(points)] - 1] * len(points))
    fields -= window.sum(fields) * (weights / np.maximum(window.sum(weights), 1))
    return fields


def _block_means(fields: Array, counts: Sequence[int]) -> Array:
    """Average over so many blocks along each of the trailing axes."""
    for length, blocks in zip(fields.shape[-len(counts) :], counts, strict=True):
        members = np.arange(length)[:, None] * blocks // length == np.arange(blocks)
        shares = (members / members.sum(axis=0)).astype(fields.dtype)
        fields = np.moveaxis(fields, -len(counts), -1) @ shares
    return fields
