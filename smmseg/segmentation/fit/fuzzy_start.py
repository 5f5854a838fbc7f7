"""The paper's start: fuzzy c-means on a sample of the values."""

from dataclasses import dataclass

import numpy as np

from smmseg.image import Array
from smmseg.mixture import Components, fuzzy_c_means, quantile_centres
from smmseg.mixture.start import OUTLIER_DISTANCE

CANDIDATES = 16


@dataclass(frozen=True, eq=False)
class FuzzyStart:
    """Sampled points, from which components of any number are made.

    Attributes:
        points: Shape (D, N).
        added_variance: Shape (D,): what the image's classes have beyond those of the points.
    """

    points: Array
    added_variance: Array

    def clustered(self, classes: int) -> Components:
        """Return the tighter of two fuzzy c-means runs.

        Centres at quantiles suit classes of like size. Greedy centres find a small, distinct
        class, such as the moon, where the first run would rather split the sky.
        """
        runs = [
            fuzzy_c_means(self.points, centres, self.added_variance)
            for centres in (quantile_centres(self.points, classes), self.spread_out(classes))
        ]
        return min(runs, key=lambda run: self._misfits(run.means).min(axis=0).sum(dtype=float))

    def around(self, means: Array) -> Components:
        """Return components at given (K, D) means."""
        return fuzzy_c_means(self.points, means, self.added_variance, iterations=0)

    def weighted(self, priors: Array) -> Components:
        """Return the components of the points where (K, N) spatial priors are surest."""
        weights = priors.astype(float) ** 4
        means = [np.average(self.points, axis=1, weights=row) for row in weights]
        scales = [np.atleast_2d(np.cov(self.points, aweights=row, ddof=0)) for row in weights]
        return Components(np.array(means, float), np.array(scales) + np.diag(self.added_variance))

    def groups(self, centres: Array) -> Array:
        """Return which of some (K, D) centres each point is nearest to."""
        return np.asarray(self._misfits(centres).argmin(axis=0))

    def spread_out(self, classes: int) -> Array:
        """Return (K, D) centres: of some far-flung points, those that most tighten the fit.

        The mean is the first centre, and may lie between classes. So one centre too many is
        added, and then the least useful is dropped.
        """
        candidates = [self.points.mean(axis=1)]
        rows = [nearest := self._misfits(candidates[0][None])[0]]
        for _ in range(CANDIDATES + classes):
            candidates.append(self.points[:, nearest.argmax()])
            rows.append(self._misfits(candidates[-1][None])[0])
            nearest = np.minimum(nearest, rows[-1])
        table, chosen = np.array(rows), [0]
        for _ in range(classes):
            chosen.append(int(np.minimum(table, table[chosen].min(axis=0)).sum(axis=1).argmin()))
        subsets = (np.delete(chosen, dropped) for dropped in range(classes + 1))
        best = min(subsets, key=lambda subset: table[subset].min(axis=0).sum())
        return np.array([candidates[index] for index in best], float)

    def _misfits(self, centres: Array) -> Array:
        """Return the (K, N) squared distances to centres, less what is noise, and capped."""
        residuals = self.points - centres.astype(np.float32)[..., None]
        distances: Array = np.einsum("kdn,kdn->kn", residuals, residuals)
        explained = np.float32(self.added_variance.sum() / 2)
        return np.asarray(distances * distances / (distances + explained)).clip(
            max=OUTLIER_DISTANCE**2
        )
