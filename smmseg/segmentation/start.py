"""The components that a segmentation starts from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.mixture import Components, Pixels, fuzzy_c_means, quantile_centres
from smmseg.segmentation.sampling import Positions, neighbourhoods, take

MAD_TO_SIGMA = 1.4826
CANDIDATES = 16
LIKE = 4  # Two pixels are alike within this many standard deviations of the noise.


@dataclass(frozen=True, eq=False)
class Start:
    """Sampled points, from which components of any number are made.

    Attributes:
        points: Shape (D, N).
        added_variance: Shape (D,): what the image's classes have beyond those of the points.
    """

    points: Array
    added_variance: Array

    @classmethod
    def smoothed(cls, pixels: Pixels, positions: Positions, scale_floor: Array) -> Self:
        """Sample a denoised copy: each position averaged with the neighbours that are like it.

        Edges and lines keep their values. A pixel with too few like neighbours to be part of a
        line is an impulse, and its neighbourhood's median stands in for it.
        """
        around, own = neighbourhoods(pixels, positions), take(pixels.values, positions)
        median = np.sort(around, axis=1)[:, around.shape[1] // 2]
        noise = MAD_TO_SIGMA * np.median(np.abs(own - median), axis=1)

        def like(values: Array) -> Array:
            close = np.abs(around - values[:, None]) <= LIKE * noise[:, None, None]
            return np.asarray(close.all(axis=0))

        anchor = np.where(3 * like(own).sum(axis=0) >= around.shape[1], own, median)
        kept = like(anchor)
        shift = ((around - anchor[:, None]) * kept).sum(axis=1) / kept.sum(axis=0).clip(1)
        return cls((anchor + shift).astype(np.float32), scale_floor + noise**2)

    def clustered(self, classes: int) -> Components:
        """Return the tighter of two fuzzy c-means runs.

        Centres at quantiles suit classes of like size. Greedy centres find a small, distinct
        class, such as the moon, where the first run would rather split the sky.
        """
        runs = [
            fuzzy_c_means(self.points, centres(self.points, classes), self.added_variance)
            for centres in (quantile_centres, _greedy_centres)
        ]
        return min(runs, key=self._scatter)

    def around(self, means: Array) -> Components:
        """Return components at given (K, D) means."""
        return fuzzy_c_means(self.points, means, self.added_variance, iterations=0)

    def weighted(self, priors: Array) -> Components:
        """Return the components of the points where (K, N) spatial priors are surest."""
        weights = priors.astype(float) ** 4
        means = [np.average(self.points, axis=1, weights=row) for row in weights]
        scales = [np.atleast_2d(np.cov(self.points, aweights=row, ddof=0)) for row in weights]
        return Components(np.array(means, float), np.array(scales) + np.diag(self.added_variance))

    def _scatter(self, components: Components) -> float:
        distances = [_distances(self.points, mean) for mean in components.means]
        return float(np.min(distances, axis=0).sum(dtype=float))


def _greedy_centres(points: Array, classes: int) -> Array:
    """Add one centre at a time: of some far-flung points, the one that most tightens the fit."""
    candidates = [np.median(points, axis=1)]
    distances = [nearest := _distances(points, candidates[0])]
    for _ in range(CANDIDATES + classes):
        candidates.append(points[:, nearest.argmax()])
        distances.append(_distances(points, candidates[-1]))
        nearest = np.minimum(nearest, distances[-1])
    table, chosen = np.array(distances), [0]
    while len(chosen) < classes:
        table = np.minimum(table, table[chosen[-1]])
        chosen.append(int(table.sum(axis=1).argmin()))
    return np.array(candidates, float)[chosen]


def _distances(points: Array, centre: Array) -> Array:
    """Return the squared distance from each of the (D, N) points to a centre."""
    return np.asarray(np.square(points - centre.astype(np.float32)[:, None]).sum(axis=0))
