"""Find what is in the images but not in the scene, and would hold a fit still."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from smmseg.image import Array, Image
from smmseg.intensity.impulses import upper_median, without_impulses
from smmseg.intensity.padding import padding
from smmseg.intensity.scaling import FEW_LEVELS
from smmseg.mixture import Window
from smmseg.parallel import thread_map
from smmseg.registration.preprocess.borders import overlays
from smmseg.registration.preprocess.values import SAMPLE, standardised

SURVEYED = 8  # Of so many images, spread over the ensemble. The rest are taken to be like them.
IMPULSE_SHARE = 0.002  # Fewer isolated extremes than this are taken to be detail.
SPIKE_STEPS = 6  # A hot pixel stands out by so many times the mean step between pixels.


def without_defects(images: Sequence[Image]) -> list[Image]:
    """Return grey images with padding, overlays and salt and pepper invalid, and spikes mended."""
    spread = np.linspace(0, len(images) - 1, min(SURVEYED, len(images)), dtype=int)
    surveyed = [images[image] for image in spread]
    levels = {level for found in thread_map(_salt_and_pepper, surveyed) for level in found}
    spikes = dict(zip(surveyed, thread_map(_spikes, surveyed), strict=True))
    hot, strays = _sorted_spikes([*spikes.values()])

    def cleaned(image: Image, overlay: Array | None) -> Image:
        bad = hot[hot < image.values.size]
        if strays:
            bad = np.append(bad, spikes[image] if image in spikes else _spikes(image))
        if bad.size:
            values = image.values.copy()
            values.put(bad, upper_median(_around(values[0], bad)[None]))
            image = replace(image, values=values)
        for defect in overlay, padding(image), _impulses(image.values[0], levels):
            image = image if defect is None else image.masked(~defect)
        return image

    return thread_map(lambda pair: cleaned(*pair), zip(images, overlays(images), strict=True))


def _lines(image: Image) -> Array:
    """Return some rows of an image."""
    values = image.values[0]
    step = (slice(None, None, int((values.size / SAMPLE) ** (1 / (values.ndim - 1))) or 1),)
    return np.reshape(values[step * (values.ndim - 1)], (-1, values.shape[-1]))


@np.errstate(invalid="ignore")
def _salt_and_pepper(image: Image) -> list[float]:
    """Return the value, if any, that many dark spikes share, and the same for bright ones."""
    lines = np.nan_to_num(_lines(image).astype(float))
    # Where there are few grey levels, as in a count of photons, a lone step up is signal.
    if lines.shape[1] < 3 or len(np.unique_counts(lines).values) <= FEW_LEVELS:
        return []
    left, middle, right = lines[:, :-2], lines[:, 1:-1], lines[:, 2:]
    jumps = middle - middle.clip(np.minimum(left, right), np.maximum(left, right))
    far, found = 2 * np.abs(jumps).mean(), []
    for spikes in (jumps < -far, jumps > far):
        levels, counts = np.unique_counts(middle[spikes])
        if counts.max(initial=0) > max(IMPULSE_SHARE * jumps.size, 0.25 * counts.sum()):
            found.append(levels[counts.argmax()])
    return found


def _impulses(values: Array, levels: set[float]) -> Array | None:
    """Return the pixels at some levels, apart from whole regions of them, which are content."""
    if not levels:
        return None
    hit = np.isin(values, list(levels))
    crowds = Window.box([1] * values.ndim).sum(hit.view(np.uint8))
    return np.asarray(hit & (crowds < 0.6 * 3**values.ndim))


def _sorted_spikes(spikes: Sequence[Array]) -> tuple[Array, bool]:
    """Return the hot pixels among some images' spikes, and whether there are cosmic rays too.

    Hot pixels are in most images, and at least two. Stars are not defects: they move together,
    though perhaps so seldom that most images have them in one place.
    """
    positions, counts = np.unique_counts(np.concatenate(spikes))
    hot = positions[counts > max(len(spikes) / 2, 1)]
    moving = [np.setdiff1d(each, hot, assume_unique=True) for each in spikes]
    if any(_move_together(hot, each) for each in moving):
        return positions[counts == len(spikes)], False
    stars = any(_move_together(*pair) for pair in pairwise(moving))
    return hot, not stars and any(each.size for each in moving)


def _move_together(first: Array, second: Array) -> bool:
    """Return whether far more pairs of flat positions than by chance are the same shift apart."""
    first, second = first[:300], second[:300]
    if not first.size or not second.size:
        return False
    votes = np.unique_counts(np.subtract.outer(first, second)).counts
    chance = first.size * second.size / (max(np.ptp(first), np.ptp(second)) + 1)
    return bool(votes.max() > 4 + chance + 6 * chance**0.5)


def _spikes(image: Image) -> Array:
    """Return the flat positions that stand out from their ring more sharply than optics allow."""
    values, _ = standardised(image.values[0], image.valid)
    flat = values.ravel()
    jumps = np.abs(np.subtract(flat[1:], flat[:-1], dtype=np.float32))
    steps = jumps[:: jumps.size // SAMPLE | 1]
    # Where most neighbours are equal, as in a count of photons, a lone step up is signal.
    least = (
        SPIKE_STEPS
        * np.partition(steps := np.append(steps[steps > 0], 0), k := 2 * len(steps) // 3)[k]
    )
    suspects = 1 + np.flatnonzero((jumps[:-1] > least) & (jumps[1:] > least))
    around = _around(values, suspects).astype(np.float32)
    ring = np.sort(np.delete(around, len(around) // 2, axis=0), axis=0)
    tolerance = np.maximum(least, 4 * (ring[-2] - ring[1]))  # One neighbour may be a spike too.
    return np.asarray(suspects[without_impulses(around[None], tolerance)[0] != flat[suspects]])


def _around(values: Array, positions: Array) -> Array:
    """Return the (9, N) values of the squares around some flat positions."""
    square = np.add.outer([-values.shape[-1], 0, values.shape[-1]], [-1, 0, 1]).reshape(-1, 1)
    return np.asarray(values.take(positions + square, mode="wrap"))
