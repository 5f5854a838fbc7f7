"""Standardisation, which makes a fit independent of gain and offset, and safe in float32."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from smmseg.image import Array, Mask
from smmseg.mixture import Components

FARTHEST = 1e4  # Standardised values are clipped here, so that their squares stay finite.
FEW_LEVELS = 16
WILD_RANGES = 100  # A value so many times the usual range beyond it has no say in the scaling.


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map x = (value − offset) / spread, with each field of shape (D,).

    Attributes:
        offset: The mean, without the extremes.
        spread: The standard deviation, without the extremes.
    """

    offset: Array
    spread: Array

    @classmethod
    def of(cls, points: Array, *, common_spread: bool = False) -> Self:
        """Measure (D, N) points. Channels in one unit, such as colours, share their spread."""
        points = np.array([_tamed(row) for row in np.sort(points.astype(float), axis=1)])
        tail = points.shape[1] // 1000
        trimmed = points.clip(points[:, [tail]], points[:, [-1 - tail]])
        variance = np.where(np.ptp(trimmed, axis=1) > 0, trimmed.var(axis=1), points.var(axis=1))
        if common_spread:
            variance = np.full_like(variance, variance.mean())
        return cls(trimmed.mean(axis=1), np.where(variance > 0, np.sqrt(variance), 1))

    def standardised(
        self, values: Array, valid: Mask | None = None, limit: float = FARTHEST
    ) -> Array:
        """Return (D, ...) values as float32 x within ±`limit`, with 0 at invalid pixels."""
        result = np.zeros(values.shape, np.float32)
        exact = np.result_type(values.dtype, np.float32)
        for channel, out, offset, spread in zip(
            values, result, self.offset, self.spread, strict=True
        ):
            with np.errstate(over="ignore", invalid="ignore"):
                scaled = np.subtract(channel, offset, dtype=exact)
                scaled /= exact.type(spread)
            np.clip(scaled, -limit, limit, out=out, where=True if valid is None else valid)
        return result

    def restored(self, components: Components) -> Components:
        """Return components in the image's own units."""
        means = components.means * self.spread + self.offset
        scales = components.scales * np.outer(self.spread, self.spread)
        return Components(means, scales, components.degrees_of_freedom)


def _tamed(ranked: Array) -> Array:
    """Clip wild values among sorted ones. Each counts once, however many pixels hold it."""
    levels = ranked[np.r_[True, ranked[1:] != ranked[:-1]]]
    if len(levels) < FEW_LEVELS:
        return ranked
    tail = 2 + len(levels) // 500
    low, high = levels[tail], levels[-1 - tail]
    return np.asarray(
        ranked.clip(low - WILD_RANGES * (high - low), high + WILD_RANGES * (high - low))
    )
