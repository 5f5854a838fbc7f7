"""Shading: a smooth gain, from uneven light, a stain or a coil."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import prod

import numpy as np

from smmseg.image import Array
from smmseg.segmentation.measure.clusters import Clusters
from smmseg.segmentation.measure.plateaus import Plateaus
from smmseg.segmentation.prepare.sampling import take
from smmseg.tiling import Box

CELLS = {2: 96, 3: 20}  # Across the image, by the number of axes.
SMOOTH = (4, 8)  # Widths, as parts of the image, of a field that is fitted with the classes.
STAINS = (16, 32, 64)  # The same for one that follows a background.
STEPS = 5  # At each width.
OVERSHOOT = 1.7  # Smoothing damps each step, most of all at the image's edges.
KEPT_CONTRAST = 0.45  # A field that takes more of the gap between two classes is one of them.
SMOOTH_PIXELS, STAIN_PIXELS = 64, 9  # A narrower field would follow the noise, or the marks.
CLEARER = 0.008
OUTLYING = 100  # The most that a squared residual counts, over their geometric mean.
GROUND = 0.8  # The least share of the pixels that a background has.
DEEPEST_STAIN = 20  # The largest ratio of gains. A field beyond it has followed a black class.
ONE_PEAK = 2 / np.pi  # The share of a Gaussian's variance that cutting it in two explains.


@dataclass(frozen=True, eq=False)
class Shading:
    """The logarithm of a gain for each channel, on coarse cells. Its mean is 0.

    Attributes:
        centres: For each axis, the pixel index of the middle of each cell.
        logs: Shape (D, *cells).
        width: The σ, in pixels, of the finest detail in it.
        periods: For each axis, the pixels after which it repeats, as in the frames of a series.
    """

    centres: tuple[Array, ...]
    logs: Array
    width: float
    periods: tuple[int, ...] = ()

    def gain(self, box: Box) -> Array:
        """Return the (D, *box) gain, interpolated linearly between the cells."""
        logs = self.logs
        for axis, (centres, span) in enumerate(zip(self.centres, box, strict=True)):
            at = np.arange(span.start, span.stop) % (self.periods[axis] if self.periods else np.inf)
            places = np.interp(at, centres, np.arange(len(centres)))
            tents = (1 - np.abs(places - np.arange(len(centres))[:, None])).clip(0)
            used = tents.any(axis=1)
            logs = np.moveaxis(logs[:, used], 1, -1) @ tents[used].astype(np.float32)
        return np.exp(logs, out=logs)

    def gain_at(self, coordinates: Sequence[Array]) -> Array:
        """Return the (D, ...) gain of the cells that some pixels lie in."""
        return np.exp(take(self.logs, tuple(_cells_of(coordinates, self.centres))))

    def transposed(self, axes: Sequence[int]) -> Shading:
        """Return the field of a grid whose axes are in another order."""
        logs = self.logs.transpose(0, *(axis + 1 for axis in axes))
        periods = self.periods and tuple(self.periods[axis] for axis in axes)
        return Shading(tuple(self.centres[axis] for axis in axes), logs, self.width, periods)


@dataclass(frozen=True, eq=False)
class Cells:
    """Coarse cells over some points, on which fields are smoothed.

    Attributes:
        coordinates: Shape (axes, N): the pixel indices of the points.
        spacing: The size of a pixel along each axis.
    """

    coordinates: Array
    spacing: Array

    @cached_property
    def size(self) -> float:
        """The physical length of the image, were its sides equal."""
        lengths = (np.ptp(self.coordinates, axis=1) + 1) * self.spacing
        return float(np.exp(np.log(lengths[lengths > lengths.max() / 20]).mean()))

    @cached_property
    def centres(self) -> tuple[Array, ...]:
        """For each axis, the pixel index of the middle of each cell."""
        steps = np.maximum(self.size / CELLS[len(self.spacing)] / self.spacing, 1)
        ends = zip(self.coordinates.min(axis=1), self.coordinates.max(axis=1), steps, strict=True)
        return tuple(np.linspace(a, b, round((b - a) / step) + 1) for a, b, step in ends)

    @cached_property
    def index(self) -> Array:
        """Shape (N,): the flat index of each point's cell."""
        along = _cells_of(list(self.coordinates), self.centres)
        return np.asarray(np.ravel_multi_index(along, tuple(map(len, self.centres))))

    def widths(self, parts: Sequence[int], pixels: int) -> list[int]:
        """Return those parts for which a square or cube of side size / parts has so many pixels."""
        return [n for n in parts if np.prod(np.maximum(self.size / n / self.spacing, 1)) >= pixels]

    def flat(self, channels: int) -> Shading:
        """Return a gain of 1."""
        logs = np.zeros((channels, *map(len, self.centres)), np.float32)
        return Shading(self.centres, logs, np.inf)

    def gain(self, shading: Shading) -> Array:
        """Return the (D, N) gain at the points."""
        return np.exp(shading.logs.reshape(len(shading.logs), -1).take(self.index, axis=1))

    def smoothed(self, values: Array, parts: int) -> Array:
        """Return the (F, *cells) sums of (F, N) values under a Gaussian of σ = size / parts."""
        shape = tuple(map(len, self.centres))
        sums = np.array([np.bincount(self.index, row, prod(shape)) for row in values], np.float32)
        sums = sums.reshape(-1, *shape)
        for line, step in zip(self.centres, self.spacing, strict=True):
            distances = np.subtract.outer(line, line) * (step * parts / self.size)
            weights = np.exp(-0.5 * distances**2, dtype=np.float32) * (np.abs(distances) < 5)
            sums = np.moveaxis(sums, 1, -1) @ weights
        return sums


def smooth_shading(cells: Cells, clusters: Clusters, worthwhile: float) -> Shading | None:
    """Return the smooth field that tightens the clusters, if one clearly does.

    Values are measured from black. The field has to remove the share `worthwhile` of residuals.
    """
    shading, tightened = cells.flat(len(clusters.points)), clusters
    for parts in cells.widths(SMOOTH, SMOOTH_PIXELS):
        shading, tightened = _improved(cells, clusters.points, shading, tightened, parts)
    before, after = (np.abs(each.residuals).mean() for each in (clusters, tightened))
    contrast_kept = _smallest_gap(tightened) >= KEPT_CONTRAST * _smallest_gap(clusters)
    return shading if after < (1 - worthwhile) * before and contrast_kept else None


def stain_shading(
    cells: Cells, plateaus: Plateaus, floor: Array, rival: Shading | None, least: float
) -> Shading | None:
    """Return a field that follows the background, if marks on it stand out better than by `rival`.

    A fit with two classes takes a dark stain for ink. A fit with one takes it for shading.
    Marks stand out by their `_clarity`, which has to reach `least`.
    """
    points = plateaus.values

    def clarity(shading: Shading | None) -> float:
        gain = np.float32(1) if shading is None else cells.gain(shading)
        return _clarity(Clusters.of(points / gain, floor, 2), plateaus.sides / gain)

    best, highest = None, max(clarity(rival) + CLEARER, least, CLEARER)
    background, one = cells.flat(len(points)), Clusters.of(points, floor, 1)
    if one.centres.sum() < points.sum(axis=0).mean():  # Bright objects on a dark ground.
        return None
    for parts in cells.widths(SMOOTH[-1:] + STAINS, STAIN_PIXELS):
        background, one = _improved(cells, points, background, one, parts)
        if parts in STAINS:
            two = Clusters.of(points / cells.gain(background), floor, 2)
            shading, two = _improved(cells, points, background, two, parts)
            sparse = np.bincount(two.labels).max() > GROUND * len(two.labels)
            plausible = np.ptp(shading.logs) < np.log(DEEPEST_STAIN)
            if sparse and plausible and (score := clarity(shading)) > highest:
                best, highest = shading, score
    return best


def _improved(
    cells: Cells, points: Array, shading: Shading, clusters: Clusters, parts: int
) -> tuple[Shading, Clusters]:
    """Alternate weighted least squares for the field with new centres for the clusters."""
    logs = shading.logs
    for _ in range(STEPS):
        residuals = clusters.residuals
        squares = np.square(residuals)
        floor = clusters.floor[:, None]
        usual = np.exp(_by_cluster(np.log(squares + floor), clusters))
        variances = _by_cluster(np.minimum(squares, OUTLYING * usual), clusters) + floor
        levels = clusters.centres.T.take(clusters.labels, axis=1)
        # A narrow class says most about the gain, and an outlier says little.
        weights = levels / (variances + squares / 2)
        pulls, masses = np.split(
            cells.smoothed(np.vstack([weights * residuals, weights * levels]), parts), 2
        )
        least = (
            0.02 * masses.reshape(len(masses), -1).take(cells.index, axis=1).mean(axis=1) + 1e-12
        )
        logs = logs + (OVERSHOOT * pulls.T / (masses.T + least)).T.clip(-0.5, 0.5)
        logs = (logs.T - logs.reshape(len(logs), -1).take(cells.index, axis=1).mean(axis=1)).T
        shading = Shading(cells.centres, logs, cells.size / parts / float(cells.spacing.min()))
        clusters = Clusters.around(points / cells.gain(shading), clusters.floor, clusters.centres)
        clusters = clusters.settled(metric=False, iterations=1)
    return shading, clusters


def _by_cluster(values: Array, clusters: Clusters) -> Array:
    """Return (D, N) values, each replaced by the mean of its cluster."""
    return clusters.means_of(values).astype(np.float32).take(clusters.labels, axis=1)


def _smallest_gap(clusters: Clusters) -> float:
    pairs = combinations(clusters.centres, 2)
    return float(min((np.linalg.norm(a - b) for a, b in pairs), default=0))


def _clarity(two: Clusters, sides: Array) -> float:
    """Return how far two clusters are two peaks, times how well their borders match the edges."""
    separation = 1 - two.residuals.var(axis=1).sum() / (two.points.var(axis=1).sum() + 1e-12)
    steps = sides[0] - sides[1]
    borders = (two.centres[two.nearest(sides[0])] - two.centres[two.nearest(sides[1])]).T
    energies = np.square(steps).sum() * np.square(borders).sum()
    return float((separation - ONE_PEAK) * np.sum(steps * borders) ** 2 / (energies + 1e-12))


def _cells_of(coordinates: Sequence[Array], centres: Sequence[Array]) -> list[Array]:
    pairs = zip(coordinates, centres, strict=True)
    return [np.searchsorted((line[1:] + line[:-1]) / 2, at) for at, line in pairs]
