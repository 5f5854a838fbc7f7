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
        scales: Shape (N, 2): the offset that each has lost, and the gain that it then got.
        values: Shape (N, *grid), 0 where a frame has none.
        covered: The same shape: where it has.
    """

    def __init__(
        self, pyramids: Sequence[Pyramid], grid: Level, poses: Array, scales: Array
    ) -> None:
        self.grid, self.pixel = grid, float(grid.spacing.min())
        self.poses, self.scales = poses.copy(), scales
        self.values = np.zeros((len(poses), *grid.values.shape), np.float32)
        self.covered: Mask = np.zeros(self.values.shape, bool)
        self._pyramids = pyramids
        self.move(np.arange(len(poses)), poses)

    def move(self, which: Array, poses: Array) -> None:
        """Read some frames again, given the poses of all."""

        def read(frames: Array) -> None:
            for frame in frames:
                pyramid, values, covered = (
                    self._pyramids[frame],
                    self.values[frame],
                    self.covered[frame],
                )
                offset, gain = self.scales[frame].tolist()
                level = pyramid.level(self.pixel)
                level.read(poses[frame] @ self.grid.to_space, offset, gain, values, covered)
                if self.grid.usable is not None:
                    covered &= self.grid.usable
                    values *= covered

        thread_map(read, np.array_split(which, 8))
        self.poses[which] = poses[which]

    def even_out(self) -> None:
        """Give the frames equal means where they overlap, or their borders show in the mean."""
        values = self.values.reshape(len(self.values), -1)
        covered = self.covered.reshape(values.shape).astype(np.float32)
        for _ in range(3):
            mean = values.sum(axis=0) / covered.sum(axis=0).clip(1)
            offsets = (values.sum(axis=1) - covered @ mean) / covered.sum(axis=1).clip(1)
            values -= offsets[:, None] * covered
            self.scales[:, 0] += offsets / self.scales[:, 1]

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
    for length in fields.shape[1:]:
        distances = np.subtract.outer(*[np.arange(length, dtype=np.float32)] * 2) / LOCAL
        fields = np.moveaxis(fields, 1, -1) @ (np.exp(-(distances**2).clip(max=50) / 2))
    return fields
