"""Make values safe to filter: no NaN, no holes, and nothing too large for float32."""

import numpy as np

from smmseg.image import Array, Mask
from smmseg.intensity.scaling import Scaling
from smmseg.mixture import Window

NEIGHBOURS = (0.5, 0.05)  # Reaches as far into a hole as a spline at its edge does.
FARTHEST = 100  # In standard deviations. A wilder value would swamp the coarse levels.
NONSENSE = 2**24  # A value as far out as this is no measurement.
SAMPLE = 1 << 14  # Pixels looked at to judge an image.


def standardised(values: Array, valid: Mask | None) -> tuple[Array, Mask | None]:
    """Return contiguous values that float32 holds without loss, and which of them are valid."""
    if values.dtype.kind in "iu" and values.itemsize <= 2:
        return np.ascontiguousarray(values), valid
    known = values if valid is None else values[valid]
    if not known.size:
        return np.zeros(values.shape, np.float32), valid
    scaling = Scaling.of(known.flat[:: known.size // SAMPLE | 1][None])
    scaled = scaling.standardised(values[None], valid, NONSENSE)[0]
    if (farthest := max(scaled.max(), -scaled.min())) == NONSENSE:
        valid = (np.abs(scaled) < NONSENSE) & (True if valid is None else valid)
    return scaled.clip(-FARTHEST, FARTHEST) if farthest > FARTHEST else scaled, valid


def filled(values: Array, known: Mask) -> tuple[Array, Array]:
    """Return the values with holes set to the mean of known neighbours, and their share."""
    window = Window((NEIGHBOURS,) * values.ndim)
    weights = window.sum(known.astype(np.float32))
    means = window.sum(np.multiply(values, known, dtype=np.float32))
    means /= np.maximum(weights, 1e-12)
    np.copyto(means, values, where=known)
    return means, weights / (1 + 2 * sum(NEIGHBOURS)) ** values.ndim
