"""The space in which classes are fitted, and the way back to the image's own units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from smmseg.image import Array, Mask
from smmseg.intensity.scaling import Scaling
from smmseg.mixture import Components

MOST_CHANNELS = 16  # More are reduced to so many principal components.


@dataclass(frozen=True, eq=False)
class Features:
    """Standardised channels or, if there are many, their leading principal components.

    Attributes:
        scaling: How the C channels are standardised.
        axes: Shape (D, C), orthonormal: the components, if they are used.
    """

    scaling: Scaling
    axes: Array | None = None

    @classmethod
    def of(cls, points: Array, *, colour: bool, reduce: bool) -> Self:
        """Measure (C, N) points."""
        scaling = Scaling.of(points, common_spread=colour)
        if not reduce or len(points) <= MOST_CHANNELS:
            return cls(scaling)
        axes = np.linalg.eigh(np.cov(scaling.standardised(points), ddof=0))[1][:, ::-1].T[
            :MOST_CHANNELS
        ]
        return cls(scaling, np.ascontiguousarray(axes, np.float32))

    def apply(self, values: Array, valid: Mask | None = None) -> Array:
        """Return (C, ...) values as (D, ...) features, with 0 at invalid pixels."""
        standardised = self.scaling.standardised(values, valid)
        return standardised if self.axes is None else np.tensordot(self.axes, standardised, 1)

    def restored(self, components: Components) -> Components:
        """Return components in the image's own channels and units."""
        if self.axes is not None:
            means, scales = (
                components.means @ self.axes,
                self.axes.T @ components.scales @ self.axes,
            )
            components = Components(means, scales, components.degrees_of_freedom)
        return self.scaling.restored(components)
