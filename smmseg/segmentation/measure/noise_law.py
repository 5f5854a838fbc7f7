"""How a material's spread grows with its level, and the transform that evens it out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.segmentation.measure.clusters import Clusters

KNEES = 2.0 ** -np.arange(7)  # As shares of the range from the darkest class to the brightest.
WORTHWHILE = 0.02  # In nats for each pixel and channel.


@dataclass(frozen=True, eq=False)
class NoiseLaw:
    """A spread in proportion to √(knee² + (x − dark)²): constant in the dark, and then rising.

    Photon noise, and objects that differ in brightness, both follow such a law.

    Attributes:
        dark: Shape (D,): the level of the darkest class.
        knee: Shape (D,): how far above it the spread starts to rise.
    """

    dark: Array
    knee: Array

    @classmethod
    def of(cls, clusters: Clusters) -> Self | None:
        """Return the law under which one scale suits all the clusters best, as in Box and Cox.

        None stands for an even spread.
        """
        dark, span = clusters.centres.min(axis=0), np.ptp(clusters.centres, axis=0)
        least = np.sqrt(clusters.floor)
        laws = [cls(dark, np.maximum(share * span, least)) for share in KNEES]
        costs = [
            _cost(clusters, law.evened(clusters.points), law.slopes(clusters.points))
            for law in laws
        ]
        even = _cost(clusters, clusters.points, np.ones((len(dark), 1)))
        return laws[np.argmin(costs)] if min(costs) < even - WORTHWHILE else None

    def evened(self, values: Array) -> Array:
        """Return (D, ...) values on the scale where the spread is the same at every level."""
        dark, knee = self._columns(values)
        return np.asarray(dark + knee * np.arcsinh((values - dark) / knee))

    def restored(self, values: Array) -> Array:
        """Undo `evened`."""
        dark, knee = self._columns(values)
        return np.asarray(dark + knee * np.sinh((values - dark) / knee))

    def slopes(self, values: Array) -> Array:
        """Return the derivative of `evened` at (D, ...) values."""
        dark, knee = self._columns(values)
        return np.asarray(knee / np.hypot(knee, values - dark))

    def _columns(self, like: Array) -> Array:
        return np.array([self.dark, self.knee], like.dtype).reshape(2, -1, *[1] * (like.ndim - 1))


def _cost(clusters: Clusters, values: Array, slopes: Array) -> float:
    """Return the nats for each channel of each point, under one Laplace scale for all."""
    means = clusters.means_of(values)
    noise = np.sqrt(clusters.floor)[:, None] * slopes
    spread = np.hypot(values - means.take(clusters.labels, axis=1), noise).mean(axis=1)
    return float(np.log(spread).mean() - np.log(slopes).mean())
