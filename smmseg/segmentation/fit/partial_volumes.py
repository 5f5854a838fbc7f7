"""Pure tissues in a row, with components for the mixes of each neighbouring pair.

A plain mixture spends its outer classes on the mixed voxels, which drags their means inwards.
Here the mixes have components of their own, so the means are those of pure tissue, and halfway
between two means is where the larger share changes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.mixture import Components, Mixture

STEPS = 4  # The mixes of a pair are 1/4, 2/4 and 3/4.
EXTREME = 2  # The outer tissues start at this percentile from either end.


@dataclass(frozen=True, eq=False)
class PartialVolumes:
    """The ties among the Gaussians of K pure tissues and their mixes.

    Attributes:
        axis: Shape (D,): the direction of the row.
        ranks: Shape (K,): the place of each tissue in it.
    """

    axis: Array
    ranks: Array

    @classmethod
    def among(cls, tissues: Components) -> Self:
        """Line tissues up along the principal axis of their means."""
        axis = np.linalg.svd(tissues.means - tissues.means.mean(axis=0))[2][0]
        return cls(axis, np.argsort(np.argsort(tissues.means @ axis)))

    @cached_property
    def places(self) -> Array:
        """Where each component lies along the row: 0, 1/4, ... K − 1."""
        return np.arange(self.ranks.max() * STEPS + 1) / STEPS

    @cached_property
    def fractions(self) -> Array:
        """Shape (components, K): how much of each tissue a component holds."""
        return np.asarray(1 - np.abs(self.places[:, None] - self.ranks)).clip(0)

    def start(self, tissues: Components, points: Array) -> Mixture:
        """Return the first mixture, with the outer tissues moved to the ends of the data."""
        means, outer = tissues.means.copy(), [self.ranks.argmin(), self.ranks.argmax()]
        ends = np.percentile(self.axis @ points, [EXTREME, 100 - EXTREME])
        means[outer] += np.outer(ends - means[outer] @ self.axis, self.axis)
        shares = np.where(self.places % 1, 1 / (STEPS - 1), 1) / (2 * len(tissues) - 1)
        priors = shares[:, None].astype(np.float32)
        return Mixture(self._components(means, tissues.scales.mean(axis=0)), priors)

    def tied(self, mixture: Mixture, counts: Array) -> Mixture:
        """Return the closest mixture with means on the row, one scale, and even mixes.

        Args:
            mixture: Gaussians after an M-step, with priors of shape (components, N).
            counts: Shape (components,): their sizes.
        """
        free, shares = mixture.components, counts / counts.sum()
        root = np.sqrt(shares + 1e-9)[:, None]
        means = np.linalg.lstsq(self.fractions * root, free.means * root)[0]
        offsets = (free.means - self.fractions @ means) * root
        scale = np.tensordot(shares, free.scales, 1) + offsets.T @ offsets
        pairs = np.floor(self.places) + np.ceil(self.places)
        together = (pairs[:, None] == pairs).astype(np.float32)
        priors = together / together.sum(axis=0) @ mixture.priors
        return Mixture(self._components(means, scale), priors)

    def pure(self, mixture: Mixture) -> tuple[Components, Array]:
        """Return the pure tissues' components, and (K,) factors for their priors.

        A rare tissue should win fewer doubtful voxels. The factors are only the square roots of
        the proportions, because an MRF's neighbours carry those too.
        """
        pure = self.ranks * STEPS
        roots = np.sqrt(mixture.priors[pure].mean(axis=1))
        return mixture.components[pure], roots / roots.mean()

    def _components(self, means: Array, scale: Array) -> Components:
        return Components(self.fractions @ means, np.tile(scale, (len(self.places), 1, 1)))
