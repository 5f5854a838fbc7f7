"""Robust clusters of denoised values, on which everything else is measured."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.mixture import largest, quantile_centres

TRIAL_POINTS = 4000
LABEL_COST = 0.8  # The share of a label's entropy that counts: its neighbours foretell the rest.
FAR, OBJECT_SHARE = 20, 0.001  # In standard deviations, and of the points.
OUTLIER_COST = 15  # In nats. No point costs more, so a few very bright ones do not buy a class.


@dataclass(frozen=True, eq=False)
class Clusters:
    """Points, each with the nearest of K centres under one metric.

    Attributes:
        points: Shape (D, N).
        floor: Shape (D,): the variance that even one material has.
        centres: Shape (K, D).
        whitening: Shape (D, D): takes residuals to a unit variance.
    """

    points: Array
    floor: Array
    centres: Array
    whitening: Array

    @classmethod
    def of(cls, points: Array, floor: Array, classes: int) -> Self:
        """Return the clusters with the shortest description, from a few starts.

        Equal shares suit classes of like size. The farthest points find small, distinct ones.
        """
        ranks = np.linspace(0, points.shape[1] - 1, min(points.shape[1], TRIAL_POINTS)).astype(int)
        some = points.take(np.argsort(points.sum(axis=0))[ranks], axis=1)
        ranked, tail = np.sort(some), some.shape[1] // 100
        tamed, runs = some.clip(ranked[:, [tail]], ranked[:, [-1 - tail]]), []
        for shares in sorted({classes, classes - 1, max(classes - 2, 1)} - {0}):
            run = cls.around(some, floor, quantile_centres(tamed, shares)).settled(metric=False)
            while len(run.centres) < classes:
                farthest = some[:, np.square(run.residuals).sum(axis=0).argmax()]
                run = cls.around(some, floor, np.vstack([run.centres, farthest]))
            runs.append(run.settled(metric=False))
        return replace(min(runs, key=lambda run: run.cost).settled(), points=points)

    @classmethod
    def around(cls, points: Array, floor: Array, centres: Array) -> Self:
        """Return the points with the nearest of some centres."""
        return cls(points, floor, centres.astype(np.float32), np.eye(len(points), dtype=np.float32))

    @cached_property
    def labels(self) -> Array:
        """Shape (N,): the cluster of each point."""
        return self.nearest(self.points)

    @cached_property
    def residuals(self) -> Array:
        """Shape (D, N): each point less its centre."""
        return np.asarray(self.points - self.centres.T.take(self.labels, axis=1))

    @cached_property
    def scale(self) -> Array:
        """Shape (D, D): the covariance within the clusters, without outliers."""
        return _covariance(self.residuals, self.floor)[0]

    @cached_property
    def cost(self) -> float:
        """The nats for each point, if every cluster is a Gaussian of its own."""
        total = 0.0
        for cluster in np.flatnonzero(np.bincount(self.labels)):
            members = self.residuals.compress(self.labels == cluster, axis=1)
            covariance, distances = _covariance(members, self.floor)
            each = np.linalg.slogdet(covariance)[1] / 2 - LABEL_COST * np.log(
                len(distances) / len(self.labels)
            )
            total += len(distances) * each + np.minimum(distances / 2, _cap(members) / 2).sum()
        return total / len(self.labels)

    @property
    def left_out(self) -> bool:
        """Whether enough points to be an object lie far from every cluster."""
        return bool(np.mean(_covariance(self.residuals, self.floor)[1] > FAR**2) > OBJECT_SHARE)

    def means_of(self, values: Array) -> Array:
        """Return the (D, K) means, in each cluster, of (D, N) values that go with the points."""
        count = len(self.centres)
        sizes = np.bincount(self.labels, minlength=count).clip(1)
        return np.array([np.bincount(self.labels, row, count) / sizes for row in values])

    def nearest(self, points: Array) -> Array:
        """Return the cluster of each of any (D, N) points."""
        pulls = self.centres @ self.whitening.T @ self.whitening
        scores = pulls @ points - np.vecdot(pulls, self.centres)[:, None] / 2
        return largest(scores).astype(np.intp)

    def settled(self, metric: bool = True, iterations: int = 12) -> Self:
        """Move each centre to the mean of its middle half until none changes cluster.

        With `metric`, distances follow the covariance within the clusters.
        """
        run = self
        for _ in range(iterations):
            centres, whitening = run.centres.copy(), run.whitening
            for cluster in range(len(centres)):
                members = run.points.compress(run.labels == cluster, axis=1)
                if count := members.shape[1]:
                    members.sort(axis=1)
                    centres[cluster] = members[:, count // 4 : count - count // 4].mean(axis=1)
            if metric and len(whitening) > 1:
                whitening = np.linalg.inv(np.linalg.cholesky(run.scale)).astype(np.float32)
            run, last = type(self)(run.points, run.floor, centres, whitening), run
            if np.mean(run.labels != last.labels) < 0.002:
                break
        return run


def _cap(residuals: Array) -> float:
    """Return the squared distance beyond which a point is an outlier."""
    return 2 * OUTLIER_COST + len(residuals) - 1


def _covariance(residuals: Array, floor: Array) -> tuple[Array, Array]:
    """Return the covariance of (D, N) residuals without outliers, and their squared distances."""
    distances = np.square(residuals).sum(axis=0)
    kept = distances <= np.sort(distances)[int(0.97 * len(distances))]
    for _ in range(3):
        inliers = residuals.compress(kept, axis=1).astype(float)
        covariance = inliers @ inliers.T / max(inliers.shape[1], 1) + np.diag(floor)
        distances = np.square(np.linalg.inv(np.linalg.cholesky(covariance)) @ residuals).sum(axis=0)
        kept = distances < _cap(residuals)
    return covariance, distances
