"""Where to compare an ensemble: small patches on its edges, or one grid over all of it.

Points have shape (dims, *patch, P) for P patches. With the patches last, sums within a patch
run over long rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from smmseg.image import Array, Mask
from smmseg.parallel import thread_map
from smmseg.registration.pyramid.levels import Level, Pyramid, pixel_for
from smmseg.transforms.matrices import affine, magnification, mapped

SIDE = 4  # Points along each axis of a patch.
STEP = 1.4  # Pixels between them. The spline makes nearer points say much the same.
CANDIDATES = 12  # Places considered for each patch that is chosen.
WORTH_THREADS = 20_000  # For fewer points, handing over the GIL costs more than it saves.
COARSEST = {2: 32, 3: 20}  # Pixels across the first level of a fit that no search has prepared.
MIDDLE = {2: 128, 3: 48}  # The same after a search, and where agreement is judged.


class NoOverlapError(Exception):
    """The images share too few points to be compared."""


@dataclass(frozen=True, eq=False)
class Lattice:
    """Evenly spaced points: a grid's shape, and the matrix from its indices to the shared space."""

    shape: tuple[int, ...]
    matrix: Array

    def points(self) -> Array:
        """Return the points, shape (dims, *shape)."""
        return mapped(self.matrix, np.indices(self.shape, float))

    def jittered(self) -> Array:
        """Return a point somewhere in each cell, shape (dims, N)."""
        indices = np.indices(self.shape).reshape(len(self.shape), -1)
        return mapped(self.matrix, indices + scattered(*indices.shape) - 0.5)


@dataclass(frozen=True, eq=False)
class View:
    """Some images at their poses and at one resolution.

    Attributes:
        pyramids: The images. Points are laid out along the axes of the smallest.
        poses: Shape (D, dims + 1, dims + 1).
        pixel: The resolution, as a length in the shared space.
    """

    pyramids: Sequence[Pyramid]
    poses: Array
    pixel: float

    @classmethod
    def of_pair(cls, pair: Sequence[Pyramid], pose: Array, thumbnail_size: int) -> Self:
        """Return two images in the first one's space, with so many pixels across the smaller."""
        return cls(pair, np.array([np.eye(len(pose)), pose]), pixel_for(pair, thumbnail_size))

    @cached_property
    def levels(self) -> list[Level]:
        """The level of each image at this resolution."""
        return self._levels(self.pixel)

    def sample(self, points: Array, poses: Array | None = None) -> tuple[Array, Array, Mask]:
        """Return values (D, N), gradients (D, dims, N) and validity (D, N), at other poses too."""
        flat = points.reshape(len(points), -1)
        pairs = zip(self.levels, self.poses if poses is None else poses, strict=True)
        each = thread_map if flat.shape[1] >= WORTH_THREADS else map
        found = each(lambda pair: pair[0].sample(pair[1], flat), pairs)
        values, gradients, valid = map(np.array, zip(*found, strict=True))
        return values, gradients, valid

    def covers(self, points: Array) -> Mask:
        """Return the validity that `sample` would, without the cost of sampling."""
        flat = points.reshape(len(points), -1)
        pairs = zip(self.levels, self.poses, strict=True)
        return np.array([level.covers(pose, flat) for level, pose in pairs])

    def lattice(self, count: int, least_step: float = 1.0) -> Lattice:
        """Return about `count` points over the smallest image, at least so many pixels apart."""
        low, high = self.levels[self._smallest].span
        lengths = high - low
        step = max(least_step, (lengths.prod() / count) ** (1 / len(lengths)))
        shape = np.maximum(np.rint(lengths / step), 1).astype(int)
        steps = lengths / shape
        return Lattice(tuple(shape), self._to_shared @ affine(np.diag(steps), low + steps / 2))

    def overlap(self) -> float:
        """Return the share of the smallest image that all the others cover."""
        covered = self.covers(self.lattice(500).jittered())
        return float(covered.all(axis=0).sum() / max(covered[self._smallest].sum(), 1))

    def patches(self, count: int, step: float = STEP, spread: float = 1.0) -> Array:
        """Return about `count` points in patches, chosen more often where edges are strong.

        Points are `step` pixels apart, and patches at least `spread` times their width.
        """
        dims = self.pyramids[0].dims
        wanted = max(count // SIDE**dims, 1)
        axes = self._to_shared[:-1, :-1]
        centres = self.lattice(CANDIDATES * wanted, SIDE * step * spread).points().reshape(dims, -1)
        # Off the pixel grid, no image is interpolated more kindly than another.
        centres += axes @ (scattered(*centres.shape) - 0.5)
        centres = centres[:, self.covers(centres).all(axis=0)]
        if centres.shape[1] < 3:
            raise NoOverlapError
        centres = centres[:, _systematic_sample(self._importance(centres), wanted)]
        offsets = (np.indices((SIDE,) * dims) - (SIDE - 1) / 2) * step
        offsets = np.einsum("ab,b...->a...", axes, offsets)
        return np.asarray(offsets[..., None] + centres.reshape(dims, *(1,) * dims, -1))

    def _levels(self, pixel: float) -> list[Level]:
        pairs = zip(self.pyramids, self.poses, strict=True)
        return [pyramid.level(pixel, pose) for pyramid, pose in pairs]

    @cached_property
    def _smallest(self) -> int:
        """The first of the images that are smallest in the shared space, give or take."""
        pairs = zip(self.pyramids, self.poses, strict=True)
        sizes = [
            pyramid.volume ** (1 / pyramid.dims) / magnification(pose) for pyramid, pose in pairs
        ]
        return int(np.argmax(np.array(sizes) < 1.2 * min(sizes)))

    @cached_property
    def _to_shared(self) -> Array:
        return np.linalg.solve(self.poses[self._smallest], self.levels[self._smallest].to_space)

    def _importance(self, points: Array) -> Array:
        """Return the strength of edges, read one level up where noise counts for less."""
        pairs = zip(self._levels(2 * self.pixel), self.poses, strict=True)
        edges = np.array([level.edges_at(pose, points) for level, pose in pairs], float) + 1e-12
        return np.asarray((edges / edges.mean(axis=1, keepdims=True)).sum(axis=0) ** 2)


def is_large(pyramids: Sequence[Pyramid]) -> bool:
    """Return whether the images hold much more detail than the search and the verdicts see."""
    finest = max(pyramid.finest.spacing.min() for pyramid in pyramids)
    return bool(pixel_for(pyramids, MIDDLE[pyramids[0].dims]) > 3 * finest)


def centred(fields: Array, valid: Mask) -> Array:
    """Subtract each patch's mean from (..., S·P) fields, in place, and zero invalid points.

    `valid` has shape (S, P), for S points in each of P patches.
    """
    by_patch = fields.reshape(-1, *valid.shape)
    weights = valid.astype(np.float32)
    shares = weights / np.maximum(weights.sum(axis=0), 1)
    by_patch -= np.einsum("fsp,sp->fp", by_patch, shares)[:, None]
    by_patch *= weights
    return by_patch.reshape(fields.shape)


def scattered(dims: int, count: int) -> Array:
    """Return (dims, count) numbers in [0, 1) that fill the cube evenly, without a pattern."""
    multiples = np.sqrt([2, 3, 5])[:dims, None] * np.arange(1, count + 1)
    return np.asarray(multiples - np.floor(multiples))


def _systematic_sample(importance: Array, count: int) -> Array:
    """Return the positions of `count` items, spread evenly and in proportion to importance."""
    if count >= len(importance):
        return np.arange(len(importance))
    chances = importance
    for _ in range(8):  # No item can be taken twice, so what exceeds 1 goes to the others.
        chances = np.minimum(chances * (count / chances.sum()), 1)
    return np.flatnonzero(np.diff(np.floor(np.cumsum(chances)), prepend=0))
