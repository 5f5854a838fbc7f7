"""Turn an image into one grey grid that is safe to filter: no NaN, no holes, no impulses."""

import numpy as np

from smmseg.image import Array, Mask
from smmseg.mixture import Window

NEIGHBOURS = (0.5, 0.05)  # Reaches as far into a hole as a spline at its edge does.
IMPULSE_SHARE = 0.002  # Fewer isolated extremes than this are taken to be detail.
SURVEY = 1 << 14  # Pixels looked at to judge an image's range and its impulses.


def standardised(values: Array, valid: Mask | None) -> Array:
    """Return contiguous values that float32 arithmetic holds without loss or overflow."""
    if values.dtype.kind in "iu" and values.itemsize <= 2:
        return np.ascontiguousarray(values)
    known = values if valid is None else values[valid]
    low, high = float(known.min()), float(known.max())
    filled = values if valid is None else np.where(valid, values, low)
    shifted = np.subtract(filled, low, dtype=np.result_type(values, np.float32), order="C")
    shifted /= high - low or 1
    return shifted.astype(np.float32, copy=False)


def impulses(values: Array, valid: Mask | None) -> Mask | None:
    """Return the salt and pepper: pixels that sit at one value, far from their neighbours.

    The two values are the commonest among the pixels far above and far below their neighbours,
    since noise or interpolation may have carried a few other pixels beyond black and white.
    """
    middle = tuple(slice(max(size // 2 - 64, 0), size // 2 + 64) for size in values.shape)
    survey = values[middle][:: 1 if values.ndim == 2 else 8].astype(np.float32)
    lines = survey.reshape(-1, survey.shape[-1])
    jumps = lines[:, 1:-1] - _median_of_three(lines[:, :-2], lines[:, 1:-1], lines[:, 2:])
    far = np.abs(jumps) > 2 * np.abs(jumps).mean()
    found = []
    for side in (jumps > 0, jumps < 0):
        levels, counts = np.unique(lines[:, 1:-1][far & side], return_counts=True)
        if counts.size and counts.max() > max(IMPULSE_SHARE * jumps.size, 0.25 * counts.sum()):
            found.append(levels[counts.argmax()])
    if not found:
        return None
    hit: Mask = np.isin(values, found)
    crowd = Window.box([1] * values.ndim).sum(hit.astype(np.float32))
    hit &= crowd <= 0.6 * 3**values.ndim  # A saturated region is not noise.
    return hit if valid is None else hit & valid


def _median_of_three(a: Array, b: Array, c: Array) -> Array:
    return np.asarray(np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)))


def filled(values: Array, known: Mask) -> tuple[Array, Array]:
    """Return the values with holes set to the mean of known neighbours, and their share."""
    window = Window((NEIGHBOURS,) * values.ndim)
    weights = window.sum(known.astype(np.float32))
    means = window.sum(np.multiply(values, known, dtype=np.float32))
    means /= np.maximum(weights, 1e-12)
    np.copyto(means, values, where=known)
    return means, weights / (1 + 2 * sum(NEIGHBOURS)) ** values.ndim
