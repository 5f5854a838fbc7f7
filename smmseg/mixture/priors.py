"""The rules by which class priors π follow the posteriors z."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from smmseg.image import Array
from smmseg.mixture.pixels import Pixels
from smmseg.mixture.window import Window
from smmseg.tiling import Span

PRIOR_FLOOR = 1e-10  # No class is ever ruled out, so every pixel has a posterior.


class Prior(Protocol):
    """The M-step for π."""

    def update(self, posteriors: Array, priors: Array, pixels: Pixels) -> Array:
        """Return the next priors, which broadcast to (K, *grid)."""


@dataclass(frozen=True)
class Proportions:
    """One set of priors for all pixels, as in a textbook mixture."""

    def update(self, posteriors: Array, priors: Array, pixels: Pixels) -> Array:
        """Return the share of each class, with an axis of length 1 for each of the grid's."""
        sizes = posteriors.sum(axis=tuple(range(1, posteriors.ndim)), keepdims=True)
        return np.asarray(sizes / max(pixels.count, 1) + PRIOR_FLOOR, np.float32)


@dataclass(frozen=True)
class TemplateMean:
    """The arithmetic mean of the neighbours' posteriors, as in ACAP."""

    window: Window

    def update(self, posteriors: Array, priors: Array, pixels: Pixels) -> Array:
        """Return W z."""
        return pixels.smoothed(self.window, posteriors) + np.float32(PRIOR_FLOOR)


@dataclass(frozen=True)
class MarkovField:
    """The smoothing prior of equations 11, 12 and 23. G is at most e^β, which float32 holds."""

    window: Window
    beta: float

    def update(self, posteriors: Array, priors: Array, pixels: Pixels) -> Array:
        """Return π of equation 23."""

        def updated(slab: Span) -> Array:
            return _normalised_priors(
                posteriors[:, slab.own], self._factors(posteriors, priors, pixels, slab)
            )

        pixels.normaliser(self.window)  # Made once here, not by every thread.
        return pixels.assemble(updated, len(posteriors), self.window.reach)

    def log_prior(self, posteriors: Array, priors: Array, pixels: Pixels) -> float:
        """Return Σ G log π, the second term of equation 14, per pixel."""

        def total(slab: Span) -> float:
            factors = self._factors(posteriors, priors, pixels, slab)
            terms = np.log(_normalised_priors(posteriors[:, slab.own], factors)) * factors
            return float(pixels.clear_invalid(terms, slab.own).sum())

        return sum(pixels.map(total, len(posteriors), self.window.reach)) / pixels.count

    def _factors(self, posteriors: Array, priors: Array, pixels: Pixels, slab: Span) -> Array:
        """Return G of equation 12."""
        votes = (
            posteriors[:, slab.padded] + np.broadcast_to(priors, posteriors.shape)[:, slab.padded]
        )
        exponents = pixels.mean(self.window, pixels.clear_invalid(votes, slab.padded), slab)
        exponents *= self.beta / 2
        return np.exp(exponents, out=exponents)


def _normalised_priors(posteriors: Array, factors: Array) -> Array:
    priors: Array = posteriors + factors
    priors *= 1 / priors.sum(axis=0)  # The sum is 1 + Σ G, since z sums to 1.
    return priors
