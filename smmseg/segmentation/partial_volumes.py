"""Pure tissues in a row, with components for the mixes of each neighbouring pair.

A plain mixture spends its outer classes on the mixed voxels, which drags their means inwards.
Here the mixes have components of their own, so the means are those of pure tissue, and halfway
between two means is where the larger share changes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smmseg.image import Array
from smmseg.mixture import Components, Mixture
from smmseg.mixture.components import Moments

STEPS = 4  # The mixes of a pair are 1/4, 2/4 and 3/4.
EXTREME = 2  # The outer tissues start at this percentile from either end.


@dataclass(frozen=True)
class PartialVolumes:
    """The ties among the components of K pure tissues and their mixes."""

    tissues: int

    @cached_property
    def places(self) -> Array:
        """Where each component lies along the row: 0, 1/4, ... K − 1."""
        return np.arange((self.tissues - 1) * STEPS + 1) / STEPS

    @cached_property
    def fractions(self) -> Array:
        """Shape (components, K): how much of each tissue a component holds."""
        return np.asarray(1 - np.abs(self.places[:, None] - np.arange(self.tissues))).clip(0)

    def start(self, tissues: Components, points: Array) -> Mixture:
        """Return the first mixture, with the outer tissues moved to the ends of the data."""
        axis = np.linalg.svd(tissues.means - tissues.means.mean(axis=0))[2][0]
        means = tissues.means[np.argsort(tissues.means @ axis)]
        ends = np.percentile(axis @ points, [EXTREME, 100 - EXTREME])
        means[[0, -1]] += np.outer(ends - means[[0, -1]] @ axis, axis)
        every = tissues[np.zeros(len(self.places), int)]
        scales = np.broadcast_to(tissues.scales.mean(axis=0), every.scales.shape)
        components = replace(every, means=self.fractions @ means, scales=scales)
        shares = np.where(self.places % 1, 1 / (STEPS - 1), 1) / (2 * self.tissues - 1)
        return Mixture(components, shares[:, None].astype(np.float32))

    def tied(self, components: Components, moments: Moments) -> Components:
        """Return the closest components with means on the row, one scale and one ν."""
        root = np.sqrt(moments.masses + 1e-6)[:, None]
        pure = np.linalg.lstsq(self.fractions * root, components.means * root)[0]
        offsets = (components.means - self.fractions @ pure) * root
        shares = moments.counts / moments.counts.sum()
        scale = (
            np.tensordot(shares, components.scales, 1) + offsets.T @ offsets / moments.counts.sum()
        )
        freedom = components.degrees_of_freedom
        if freedom is not None:
            freedom = np.full_like(freedom, 1 / (shares @ (1 / freedom)))
        scales = np.broadcast_to(scale, components.scales.shape)
        return Components(self.fractions @ pure, scales, freedom)

    def evened(self, mixture: Mixture) -> Mixture:
        """Return the mixture with the mixes of each pair equally likely."""
        pairs = np.floor(self.places) + np.ceil(self.places)
        together = (pairs[:, None] == pairs).astype(np.float32)
        return replace(mixture, priors=together / together.sum(axis=0) @ mixture.priors)

    def pure(self, components: Components) -> Components:
        """Return the components of the pure tissues."""
        return components[np.flatnonzero(self.places % 1 == 0)]
