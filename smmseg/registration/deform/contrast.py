"""An image seen through its warp, as local contrast: what the mixture compares."""

from dataclasses import dataclass

import numpy as np

from smmseg.image import Array, Mask
from smmseg.registration.deform.separable import Blur
from smmseg.registration.pyramid.levels import Level
from smmseg.transforms.fields import BLOCK, interpolated
from smmseg.transforms.matrices import mapped

FLAT = 1e-3  # A neighbourhood with less than this share of the mean variance shows nothing.


def sampled(level: Level, pose: Array, positions: Array) -> tuple[Array, Mask]:
    """Return a level's values and their validity at positions of shape (dims, *grid)."""
    matrix, flat = (level.to_index @ pose).astype(np.float32), positions.reshape(len(positions), -1)
    low = (level.margins[:, None] - 0.5).astype(np.float32)
    high = (level.shape[:, None] - 1 - low).astype(np.float32)
    values, valid = np.empty(flat.shape[1], np.float32), np.empty(flat.shape[1], bool)
    for start in range(0, len(values), 2 * BLOCK):
        block = slice(start, start + 2 * BLOCK)
        indices = mapped(matrix, flat[:, block])
        values[block] = interpolated(level.values[None], indices)[0][0]
        valid[block] = np.logical_and.reduce((indices >= low) & (indices <= high))
        if level.usable is not None:
            nearest = tuple((indices + 0.5).astype(np.intp))
            valid[block] &= level.usable.take(np.ravel_multi_index(nearest, level.shape, "clip"))
    return values.reshape(positions.shape[1:]), valid.reshape(positions.shape[1:])


@dataclass(frozen=True)
class Gauge:
    """What turns a residual r, whose local variance is v, into contrast: gain r / √(v + floor).

    A neighbourhood whose variance is below `flat` shows nothing.
    """

    floor: float
    gain: float
    flat: float


class Contrast:
    """Values less their local mean, over their local spread. Only valid pixels count.

    Attributes:
        values: Shape grid. They have a variance near 1, and are 0 where invalid.
        valid: Where the image has data.
        textured: Where it has data that is not constant.
        gauge: The one given, or else the one that suits these values.
    """

    def __init__(self, raw: Array, valid: Mask, blur: Blur, gauge: Gauge | float) -> None:
        """Take raw values, and either their gauge or the `Lens.faint` from which to make one."""
        self._raw, self.valid, self._blur = raw, valid, blur
        weights = valid.astype(np.float32)
        self._shares = weights / np.maximum(blur(weights), 1e-6)
        residuals = raw * weights
        residuals -= blur(residuals) * self._shares
        variances = blur(residuals * residuals) * self._shares
        if not isinstance(gauge, Gauge):
            gauge = _gauge(raw, residuals, variances, gauge)
        self.gauge, self.textured = gauge, variances > gauge.flat
        variances += gauge.floor
        self._scales = np.divide(gauge.gain, np.sqrt(variances, out=variances), out=variances)
        self.values = np.multiply(residuals, self._scales, out=residuals)

    def slopes(self, spacing: Array, within: Mask) -> Array:
        """Return the raw values' gradient, shape (dims, *grid), in units of contrast, or 0."""
        slopes = np.array(np.gradient(self._raw, *spacing.tolist()))
        slopes *= self._scales * (within & self.valid)
        return slopes

    def pulled_back(self, errors: Array) -> Array:
        """Given a cost's gradient by the contrast, return the factor on `slopes` that is its
        gradient by a displacement. This allows for the change in the local mean and spread."""
        blur, scales, shares = self._blur, self._scales, self._shares
        by_variance = blur(errors * self.values * np.square(scales / self.gauge.gain) * shares)
        by_residual = (errors * scales - by_variance * self.values / scales) * self.valid
        by_residual -= blur(by_residual * shares) * self.valid
        return np.asarray(by_residual / scales)


def _gauge(raw: Array, residuals: Array, variances: Array, faint: float) -> Gauge:
    rounding = np.square(1e-5 * raw)
    textured = variances > np.maximum(FLAT * variances.mean(), rounding)
    if not textured.any():
        return Gauge(1.0, 1.0, np.inf)
    usual = float(variances[textured].mean())
    floor = faint * usual
    energy = np.mean(residuals[textured] ** 2 / (variances[textured] + floor))
    return Gauge(floor, float(1 / np.sqrt(energy)), FLAT * usual)
