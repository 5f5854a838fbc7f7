"""The frames of a series, moved onto one grid at one resolution."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from smmseg.image import Array, Mask
from smmseg.parallel import thread_map
from smmseg.registration.pyramid.levels import Level, Pyramid
from smmseg.transforms.matrices import mapped

LOCAL = 3.0  # Contrast is what a Gaussian of so many pixels takes away.


class Frames:
    """N frames on the grid of a level, each with a mean near 0 and a variance near 1.

    Attributes:
        grid: The level whose grid and holes they share.
        poses: Shape (N, n, n): the pose at which each was read, from the grid's space.
        values: Shape (N, *grid), 0 where a frame has none.
        covered: The same shape: where it has.
    """

    def __init__(self, pyramids: Sequence[Pyramid], grid: Level, poses: Array) -> None:
        self.grid, self.pixel = grid, float(grid.spacing.min())
        self.poses = poses.copy()
        self.values = np.zeros((len(poses), *grid.values.shape), np.float32)
        self.covered: Mask = np.zeros(self.values.shape, bool)
        self._pyramids = pyramids
        self.move(np.arange(len(poses)), poses)

    def move(self, which: Array, poses: Array) -> None:
        """Read some frames again, given the poses of all."""

        def read(frames: Array) -> None:
            for frame in frames:
                pyramid, matrix = self._pyramids[frame], poses[frame] @ self.grid.to_space
                values, covered = self.values[frame], self.covered[frame]
                pyramid.level(self.pixel).read(matrix, *pyramid.scale, values, covered)
                if self.grid.usable is not None:
                    covered &= self.grid.usable
                    values *= covered

        thread_map(read, np.array_split(which, 8))
        self.poses[which] = poses[which]

    def contrast(self) -> Array:
        """Return the values less their local mean."""
        weights = self.covered.astype(np.float32)
        means = _blurred(self.values) / (_blurred(weights) + 1e-6)
        return np.asarray((self.values - means) * weights)

    @cached_property
    def points(self) -> Array:
        """The grid's points, shape (dims, *grid)."""
        return mapped(self.grid.to_space, np.indices(self.grid.values.shape, float))


def _blurred(fields: Array) -> Array:
    """Return (N, *grid) thumbnails under a Gaussian, with zeros beyond the border."""
    for length in fields.shape[1:]:
        distances = np.subtract.outer(*[np.arange(length, dtype=np.float32)] * 2) / LOCAL
        lines = np.ascontiguousarray(np.moveaxis(fields, 1, -1))
        weights = np.exp(-(distances**2).clip(max=25) / 2)
        fields = (lines.reshape(-1, length) @ weights).reshape(lines.shape)
    return fields
