"""Turn an image into one grey grid that is safe to filter: no NaN, no holes, no impulses."""

import numpy as np

from smmseg.image import Array, Mask
from smmseg.intensity.impulses import without_impulses
from smmseg.intensity.scaling import FEW_LEVELS, Scaling
from smmseg.mixture import Window

NEIGHBOURS = (0.5, 0.05)  # Reaches as far into a hole as a spline at its edge does.
IMPULSE_SHARE = 0.002  # Fewer isolated extremes than this are taken to be detail.
SPIKE_STEPS = 6  # A hot pixel stands out by so many times the mean step between pixels.
FARTHEST = 100  # In standard deviations. A wilder value would swamp the coarse levels.
NOISE_SAMPLE = 1 << 14  # Pixels looked at to judge the noise.


def standardised(values: Array, valid: Mask | None) -> Array:
    """Return contiguous values that float32 arithmetic holds without loss or overflow."""
    if values.dtype.kind in "iu" and values.itemsize <= 2:
        return np.ascontiguousarray(values)
    known = values if valid is None else values[valid]
    scaling = Scaling.of(known.flat[:: known.size // NOISE_SAMPLE | 1][None])
    return np.asarray(scaling.standardised(values[None], valid, FARTHEST)[0])


def despeckled(values: Array, valid: Mask | None) -> Array:
    """Return the values with salt, pepper, and hot or dead pixels replaced from their neighbours.

    Such pixels often stay put while the scene moves, and would hold the images where they are.
    """
    step = (slice(None, None, int((values.size / NOISE_SAMPLE) ** (1 / (values.ndim - 1))) or 1),)
    survey = values[step * (values.ndim - 1)].reshape(-1, values.shape[-1]).astype(np.float32)
    # Where there are few grey levels, as in a count of photons, a lone step up is signal.
    gaps = np.diff(np.unique_counts(survey).values)  # Plain `unique` imports all of numpy.ma.
    if len(gaps) >= FEW_LEVELS and (levels := _salt_and_pepper(survey)):
        hit = np.isin(values, levels)
        crowds = Window.box([1] * values.ndim).sum(hit.view(np.uint8))
        known = ~hit | (crowds > 0.6 * 3**values.ndim)  # A saturated region is content.
        values = filled(values, known if valid is None else known & valid)[0]
    usual_step = max(np.abs(np.diff(survey)).mean(), gaps.min(initial=np.inf))
    return _without_spikes(values, SPIKE_STEPS * usual_step)


def _without_spikes(values: Array, least: float) -> Array:
    """Flatten the pixels that stand out from their ring of eight more sharply than optics allow."""
    flat, width = values.ravel(), values.shape[-1]
    jumps = np.subtract(flat[1:], flat[:-1], dtype=np.float32)
    before = np.flatnonzero(np.abs(jumps, out=jumps) > least)
    suspects = np.concatenate([before, before + 1])
    square = np.add.outer([-width, 0, width], [-1, 0, 1]).reshape(-1, 1)
    around = flat.take(suspects + square, mode="wrap").astype(np.float32)
    ring = np.sort(np.delete(around, len(around) // 2, axis=0), axis=0)
    tolerance = np.maximum(least, 4 * (ring[-2] - ring[1]))  # One neighbour may be a spike too.
    mended = without_impulses(around[None], tolerance)[0]
    spikes = mended != around[len(around) // 2]
    if spikes.any():
        values = values.copy()
        values.put(suspects[spikes], mended[spikes].astype(values.dtype))
    return values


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
