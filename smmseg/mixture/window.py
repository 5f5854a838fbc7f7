"""Separable, symmetric neighbourhood weights."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import exp, prod
from typing import Self

import numpy as np

from smmseg.image import Array

NEGLIGIBLE = 0.02  # A neighbour with less weight than this, beside the centre's 1, is dropped.


@dataclass(frozen=True)
class Window:
    """The weights ω of a pixel's neighbours, as a product over the grid's axes.

    Attributes:
        taps: For each axis, the weights at distances 1, 2, ... The centre's weight is 1. An axis
            without taps is not coupled, so it can stack independent patches.
        centre: Whether a pixel is its own neighbour.
    """

    taps: tuple[tuple[float, ...], ...]
    centre: bool = True

    @classmethod
    def gaussian(cls, sigmas: Iterable[float], radius: int, *, centre: bool = True) -> Self:
        """Return equation 6's weights, with a σ in pixels for each axis (0 for no coupling)."""

        def taps(sigma: float) -> tuple[float, ...]:
            weights = (exp(-0.5 * (d / sigma) ** 2) for d in range(1, radius + 1) if sigma)
            return tuple(weight for weight in weights if weight >= NEGLIGIBLE)

        return cls(tuple(map(taps, sigmas)), centre)

    @classmethod
    def box(cls, radii: Iterable[int]) -> Self:
        """Return equal weights within a radius along each axis."""
        return cls(tuple((1.0,) * radius for radius in radii))

    @property
    def reach(self) -> int:
        """The radius along the first axis: the halo that a slab needs."""
        return len(self.taps[0])

    @property
    def central_share(self) -> float:
        """The weight of the centre, if all the weights sum to 1."""
        return 1 / prod(1 + 2 * sum(taps) for taps in self.taps)

    def sum(self, field: Array) -> Array:
        """Return Σ_m ω_m field_m over the trailing grid axes, with zeros beyond the border."""
        total = field = np.ascontiguousarray(field)
        for axis, taps in enumerate(self.taps, start=field.ndim - len(self.taps)):
            source = total
            for distance, weight in enumerate(taps[: field.shape[axis] - 1], start=1):
                term = _both_neighbours(source, axis, distance)
                if weight != 1:
                    term *= weight
                term += total
                total = term
        if total is field:
            total = field.copy()
        if not self.centre:
            total -= field
        return total


def _both_neighbours(field: Array, axis: int, distance: int) -> Array:
    """Return field[i - distance] + field[i + distance] along an axis of a contiguous array.

    One add over the flat array is much quicker than one over short rows. It wraps around at
    the borders, which are then rewritten with their only neighbour.
    """
    size, stride = field.shape[axis], prod(field.shape[axis + 1 :])
    lines = field.reshape(-1, size, stride)
    pairs, shift = np.empty_like(lines), distance * stride
    np.add(field.ravel()[: -2 * shift], field.ravel()[2 * shift :], out=pairs.ravel()[shift:-shift])
    edge = min(distance, size - distance)
    pairs[:, :edge] = lines[:, distance : distance + edge]
    pairs[:, edge:distance] = 0
    pairs[:, size - edge :] = lines[:, size - distance - edge : size - distance]
    return pairs.reshape(field.shape)
