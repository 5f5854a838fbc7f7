"""The weighted mean template: each pixel's density is pooled with its neighbours'."""

from dataclasses import dataclass

import numpy as np

from smmseg.image import Array
from smmseg.mixture.pixels import Pixels
from smmseg.mixture.window import Window
from smmseg.tiling import Span

EXPONENT_LIMIT = 700  # Keeps Φ^p inside float64, so a patch of outliers never sums to 0.


@dataclass(frozen=True)
class Template:
    """The power mean of equation 5.

    Attributes:
        window: The weights W.
        power: p. A power of 0 is the limit, the geometric mean.
        in_updates: Whether the M-step pools too, as in equations 19 to 21. That mixes pixels
            from across a border into each class, which widens the classes of a fine pattern.
    """

    window: Window
    power: float = 1.0
    in_updates: bool = True

    def pool(self, log_densities: Array, pixels: Pixels, slab: Span) -> Array:
        """Return log (W Φ^p)^(1/p) on a slab, consuming log Φ on the padded slab."""
        if not self.power:
            return self._mean(log_densities, pixels, slab)
        exponents = np.multiply(log_densities, self.power, dtype=float)
        powers = np.exp(exponents.clip(-EXPONENT_LIMIT, EXPONENT_LIMIT))
        mean = np.maximum(self._mean(powers, pixels, slab), np.finfo(float).tiny)
        return np.asarray(np.log(mean) / self.power, np.float32)

    def weights(self, posteriors: Array, pixels: Pixels, slab: Span) -> Array:
        """Return the M-step's weights r on the padded slab, for the slab's posteriors z.

        With r = Wᵀz, equations 19 to 21 are the ordinary updates of a t mixture.
        """
        shares = np.empty((len(posteriors), *pixels.values[0, slab.padded].shape), np.float32)
        shares[:, : slab.inner.start] = shares[:, slab.inner.stop :] = 0
        shares[:, slab.inner] = posteriors
        if not self.in_updates:
            return shares
        shares[:, slab.inner] *= pixels.normaliser(self.window)[slab.own]
        return pixels.clear_invalid(self.window.sum(shares), slab.padded)

    def _mean(self, fields: Array, pixels: Pixels, slab: Span) -> Array:
        return pixels.mean(self.window, pixels.clear_invalid(fields, slab.padded), slab)
