"""Turn an image into one grey grid that is safe to filter: no NaN, no holes, no impulses."""

import numpy as np

from smmseg.image import Array, Mask
from smmseg.mixture import Window

NEIGHBOURS = (0.5, 0.05)  # Reaches as far into a hole as a spline at its edge does.
IMPULSE_SHARE = 0.002  # Fewer isolated extremes than this are taken to be detail.
SPIKE = 6  # A hot pixel stands out by so many times the mean step between pixels.
FEW_LEVELS = 16
WILD = 100  # Values are clipped at so many times the usual range beyond it.
SURVEY = 1 << 14  # Pixels looked at to judge the noise.


def standardised(values: Array, valid: Mask | None) -> Array:
    """Return contiguous values that float32 arithmetic holds without loss or overflow."""
    if values.dtype.kind in "iu" and values.itemsize <= 2:
        return np.ascontiguousarray(values)
    known = values if valid is None else values[valid]
    least, most = float(known.min()), float(known.max())
    low, high = _tame_range(known, least, most)
    finite = values if valid is None else np.where(valid, values, low)
    if (low, high) != (least, most) or high - low > float(np.finfo(np.float32).max):
        finite = finite.astype(float).clip(low, high)
    shifted = np.subtract(finite, low, dtype=np.result_type(finite, np.float32), order="C")
    shifted /= high - low or 1
    return shifted.astype(np.float32, copy=False)


def _tame_range(known: Array, least: float, most: float) -> tuple[float, float]:
    """Return the range without wild values. One counts once, however many pixels hold it."""
    levels = np.unique_counts(known.flat[:: known.size // (SURVEY // 4) | 1]).values
    if len(levels) < FEW_LEVELS:
        return least, most
    tail = 2 + len(levels) // 500
    low, high = float(levels[tail]), float(levels[-1 - tail])
    return max(least, low - WILD * (high - low)), min(most, high + WILD * (high - low))


def despeckled(values: Array, valid: Mask | None) -> Array:
    """Return the values with salt, pepper, and hot or dead pixels replaced from their neighbours.

    Such pixels often stay put while the scene moves, and would hold the images where they are.
    """
    step = (slice(None, None, int((values.size / SURVEY) ** (1 / (values.ndim - 1))) or 1),)
    survey = values[step * (values.ndim - 1)].reshape(-1, values.shape[-1]).astype(np.float32)
    # Where there are few grey levels, as in a count of photons, a lone step up is signal.
    gaps = np.diff(np.unique_counts(survey).values)  # Plain `unique` imports all of numpy.ma.
    if len(gaps) >= FEW_LEVELS and (levels := _salt_and_pepper(survey)):
        hit = np.isin(values, levels)
        crowds = Window.box([1] * values.ndim).sum(hit.view(np.uint8))
        known = ~hit | (crowds > 0.6 * 3**values.ndim)  # A saturated region is content.
        values = filled(values, known if valid is None else known & valid)[0]
    usual_step = max(np.abs(np.diff(survey)).mean(), gaps.min(initial=np.inf))
    return _without_spikes(values, SPIKE * usual_step)


def _without_spikes(values: Array, least: float) -> Array:
    """Flatten the pixels that stand out from their ring of eight more sharply than optics allow."""
    flat, width = values.ravel(), values.shape[-1]
    jumps = np.subtract(flat[1:], flat[:-1], dtype=np.float32)
    before = np.flatnonzero(np.abs(jumps, out=jumps) > least)
    suspects = np.concatenate([before, before + 1])
    ring = np.array([-1, 1, *(row + side for row in (-width, width) for side in (-1, 0, 1))])
    neighbours = np.sort(flat.take(suspects[:, None] + ring, mode="wrap").astype(np.float32))
    low, high = neighbours[:, 1], neighbours[:, -2]  # One neighbour may be a spike itself.
    excess = np.maximum(flat[suspects] - high, low - flat[suspects])
    spikes = excess > np.maximum(least, 4 * (high - low))
    if not spikes.any():
        return values
    mended = values.copy()
    mended.put(suspects[spikes], neighbours[spikes, 4].astype(values.dtype))
    return mended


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
