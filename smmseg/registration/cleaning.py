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
    """Return where there are hot pixels, or salt and pepper; None if a survey suggests neither."""
    step = (slice(None, None, int((values.size / SURVEY) ** (1 / (values.ndim - 1))) or 1),)
    lines = values[step * (values.ndim - 1)].reshape(-1, values.shape[-1]).astype(np.float32)
    found = []
    if levels := _salt_and_pepper(lines):
        found.append(_isolated(np.isin(values, levels), most=int(0.6 * 3**values.ndim)))
    low, high = np.sort(lines, axis=None)[[lines.size // 200, -1 - lines.size // 200]]
    low, high = 2 * low - high, 2 * high - low
    if low < high and (values.min() < low or values.max() > high):
        found.append(_isolated((values < low) | (values > high), most=2))
    hit = np.any(found, axis=0, where=True if valid is None else valid) if found else None
    return hit if np.any(hit) else None


def _salt_and_pepper(lines: Array) -> list[float]:
    """Return the value, if any, that many dark spikes share, and the same for bright ones."""
    middle = lines[:, 1:-1]
    jumps = middle - _median_of_three(lines[:, :-2], middle, lines[:, 2:])
    far, found = 2 * np.abs(jumps).mean(), []
    for spikes in (jumps < -far, jumps > far):
        levels, counts = np.unique(middle[spikes], return_counts=True)
        if counts.max(initial=0) > max(IMPULSE_SHARE * jumps.size, 0.25 * counts.sum()):
            found.append(levels[counts.argmax()])
    return found


def _isolated(suspects: Mask, most: int) -> Mask:
    """Keep the suspects with at most so many in their 3×3 window. A crowd of them is content."""
    crowds = Window.box([1] * suspects.ndim).sum(suspects.view(np.uint8))
    return suspects & (crowds <= most)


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
