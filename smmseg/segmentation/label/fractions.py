"""Partial volumes: the share of each class in each pixel."""

import numpy as np

from smmseg.image import Array
from smmseg.mixture import Blur, Components, Pixels

FOOTPRINT = 0.55  # The σ of the blur that the area of a pixel amounts to.
UNCERTAINTY = 0.3  # How far shares stray from those of the blurred labels, as a variance.
STEPS = 2


def fractions(
    pixels: Pixels, posteriors: Array, components: Components, blur: tuple[float, ...]
) -> Array:
    """Return (K, *grid) shares that sum to 1: the blurred posteriors, corrected by the values.

    The correction is a Kalman step on the residual. It moves only the shares of classes that are
    near, so noise within a class makes no fraction of another.

    Args:
        pixels: Values that mix linearly.
        posteriors: Shape (K, *grid).
        components: The pure classes.
        blur: The σ of the image's blur along each axis.
    """
    window = Blur(tuple(max(width, FOOTPRINT) for width in blur)).window
    shares = pixels.smoothed(window, posteriors).reshape(len(posteriors), -1)
    whitening = np.linalg.inv(np.linalg.cholesky(components.scales.mean(axis=0))).astype(np.float32)
    means = components.means.astype(np.float32) @ whitening.T
    values = whitening @ pixels.values.reshape(len(whitening), -1)
    for _ in range(STEPS):
        residuals = values - means.T @ shares
        along = means @ residuals  # Each class's place along the residual, times its length.
        along -= np.sum(shares * along, axis=0)
        lengths = np.square(residuals).sum(axis=0)
        variance = UNCERTAINTY * np.sum(shares * along * along, axis=0)
        shares *= np.maximum(1 + UNCERTAINTY * along * lengths / (variance + lengths + 1e-12), 0)
        shares /= shares.sum(axis=0) + 1e-20
    return shares.reshape(posteriors.shape)
