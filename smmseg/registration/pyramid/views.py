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
from smmseg.registration.pyramid.levels import Level, Pyramid
from smmseg.transforms.matrices import affine, mapped

SIDE = 4  # Points along each axis of a patch.
STEP = 1.4  # Pixels between them. The spline makes nearer points say much the same.
CANDIDATES = 12  # Places considered for each patch that is chosen.
WORTH_THREADS = 20_000  # For fewer points, handing over the GIL costs more than it saves.
COARSEST = {2: 32, 3: 20}  # Pixels across the first level of a fit that no search has prepared.
MIDDLE = {2: 128, 3: 48}  # The same after a search, and where agreement is judged.
BLOCKS = {2: 6, 3: 4}  # Along each axis: the parts of an image that are heard one by one.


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

    def resized(self, shape: tuple[int, ...]) -> Self:
        """Return the lattice with other numbers of points, over the same extent."""
        factors = np.divide(self.shape, shape)
        return type(self)(shape, self.matrix @ affine(np.diag(factors), (factors - 1) / 2))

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
        poses = np.array([np.eye(len(pose)), pose])
        return cls(pair, poses, pixel_for(pair, poses, thumbnail_size))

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
        """Return about `count` points over the overlap, at least so many pixels apart."""
        low, high = self._box
        lengths = high - low
        step = max(least_step, (lengths.prod() / count) ** (1 / len(lengths)))
        shape = np.maximum(np.rint(lengths / step), 1).astype(int)
        steps = lengths / shape
        return Lattice(tuple(shape), self._to_shared @ affine(np.diag(steps), low + steps / 2))

    def overlap(self) -> float:
        """Return the share of the smallest image that all the others cover."""
        covered = self.covers(self.lattice(500).jittered())
        boxed = np.prod(
            np.ptp(self._box, axis=0) / np.ptp(self.levels[self._smallest].span, axis=0)
        )
        return float(boxed * covered.all(axis=0).sum() / max(covered[self._smallest].sum(), 1))

    def patches(
        self, count: int, step: float = STEP, spread: float = 1.0, *, evenly: bool = False
    ) -> Array:
        """Return about `count` points in patches, chosen evenly or more often at strong edges.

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
        importance = np.ones(centres.shape[1]) if evenly else self._importance(centres)
        centres = centres[:, _systematic_sample(importance, wanted)]
        offsets = (np.indices((SIDE,) * dims) - (SIDE - 1) / 2) * step
        offsets = np.einsum("ab,b...->a...", axes, offsets)
        return np.asarray(offsets[..., None] + centres.reshape(dims, *(1,) * dims, -1))

    def _levels(self, pixel: float) -> list[Level]:
        pairs = zip(self.pyramids, self.poses, strict=True)
        return [pyramid.level(pixel, pose) for pyramid, pose in pairs]

    @cached_property
    def _smallest(self) -> int:
        """The first of the images that are smallest in the shared space, give or take."""
        sizes = _lengths(self.pyramids, self.poses)
        return int(np.argmax(sizes < 1.2 * sizes.min()))

    @cached_property
    def _box(self) -> Array:
        """The lowest and highest indices of the smallest image that the others can cover."""
        low, high = whole = self.levels[self._smallest].span
        corners = np.indices((2,) * len(low)).reshape(len(low), -1)
        for image, (level, pose) in enumerate(zip(self.levels, self.poses, strict=True)):
            if image != self._smallest:
                matrix = np.linalg.solve(pose @ self._to_shared, level.to_space)
                seen = mapped(matrix, level.span[corners, np.arange(len(low))[:, None]])
                low, high = np.maximum(low, seen.min(axis=1)), np.minimum(high, seen.max(axis=1))
        return np.array([low, high]) if (high > low + 1).all() else whole

    @cached_property
    def _to_shared(self) -> Array:
        return np.linalg.solve(self.poses[self._smallest], self.levels[self._smallest].to_space)

    def _importance(self, points: Array) -> Array:
        """Return the strength of edges, read one level up where noise counts for less."""
        pairs = zip(self._levels(2 * self.pixel), self.poses, strict=True)
        edges = np.array([level.edges_at(pose, points) for level, pose in pairs], float) + 1e-12
        return np.asarray((edges / edges.mean(axis=1, keepdims=True)).sum(axis=0) ** 2)


def finest_pixel(pyramids: Sequence[Pyramid], poses: Array) -> float:
    """Return the pixel size of the least detailed image, as a length in the shared space."""
    pairs = zip(pyramids, poses, strict=True)
    return float(max(pyramid.finest.spacing.min() / pyramid.zoom(pose) for pyramid, pose in pairs))


def pixel_for(pyramids: Sequence[Pyramid], poses: Array, thumbnail_size: int) -> float:
    """Return the pixel size at which the smallest image is so many across, if it has as many."""
    return max(
        float(_lengths(pyramids, poses).min()) / thumbnail_size, finest_pixel(pyramids, poses)
    )


def _lengths(pyramids: Sequence[Pyramid], poses: Array) -> Array:
    pairs = zip(pyramids, poses, strict=True)
    return np.array([each.volume ** (1 / each.dims) / each.zoom(pose) for each, pose in pairs])


def block_numbers(points: Array) -> Array:
    """Return which of the `BLOCKS` of their bounding box each of (dims, N) points lies in."""
    low, count = points.min(axis=1, keepdims=True), BLOCKS[len(points)]
    shares = (points - low) / (np.ptp(points, axis=1, keepdims=True) * 1.0001 + 1e-30)
    return np.asarray(count ** np.arange(len(points)) @ (shares * count).astype(int))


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
