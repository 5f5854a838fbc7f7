"""The width of an image's blur, from profiles across its strongest edges."""

from functools import partial
from math import log, sqrt

import numpy as np

from smmseg.image import Array
from smmseg.mixture import Pixels
from smmseg.parallel import thread_map
from smmseg.segmentation.prepare.sampling import Positions, scattered

PROFILES = 24_000  # For each axis of a picture. Those of a volume share as many as two.
STEP = np.array([-1, -1, -1, -0.6, 0.6, 1, 1, 1], np.float32)  # What an edge correlates with.
EDGE_SHARE = 0.03
LARGEST_ENERGY = 4  # Of one edge, over the median.
CLEAR_EDGE = 0.2  # Of the noise's energy. The strongest profiles of mere noise have less.
SHARPEST = 0.5  # Below this, the steps of an oblique edge look the same as a blur.
WIDEST = 2.0


def blur_widths(pixels: Pixels, spacing: tuple[float, ...]) -> tuple[float, ...]:
    """Return the σ of a Gaussian blur along each axis, in pixels; 0 where edges are sharp.

    Across a blurred step, the differences of neighbours have the autocorrelation exp(−1/4σ²) at a
    lag of 1, wherever the step lies. Axes with the same spacing are measured together.
    """
    positions = scattered(pixels.grid, pixels.valid, 2 * PROFILES // len(spacing))
    sums = np.array(thread_map(partial(_edge_covariances, pixels, positions), range(len(spacing))))
    alike = np.abs(np.log(np.divide.outer(spacing, spacing))) < 0.2
    return tuple(_width(*pooled) for pooled in alike @ sums)


def _width(variance: float, covariance: float) -> float:
    if min(variance, covariance) <= 0:
        return 0.0
    width = 0.5 / sqrt(-log(min(covariance / variance, 0.99)))
    return round(min(width, WIDEST), 2) if width >= SHARPEST else 0.0


def _edge_covariances(pixels: Pixels, positions: Positions, axis: int) -> Array:
    """Return the differences' covariances at lags 0 and 1 on edges, less those of flat parts."""
    profiles = _profiles(pixels, positions, axis)
    count = profiles.shape[-1]
    if count * EDGE_SHARE < 10:
        return np.zeros(2)
    order = np.argsort(np.square(STEP @ profiles).sum(axis=0), kind="stable")
    slopes = np.diff(profiles, axis=1)
    before, after = slopes[:, :-1], slopes[:, 1:]
    terms = np.array([(before * before + after * after) / 2, before * after]).sum(axis=(1, 2))
    edges, flat = order[-int(count * EDGE_SHARE) :], order[: count // 2]
    levels = np.array([np.ones(count), profiles.mean(axis=(0, 1))])  # Noise may grow with them.
    noise = np.linalg.lstsq(levels[:, flat].T, terms[:, flat].T)[0].T @ levels[:, edges]
    # A few very bright things must not speak for all the edges.
    weights = 1 / np.maximum(terms[0, edges], LARGEST_ENERGY * np.median(terms[0, edges]) + 1e-12)
    sums = np.average(terms[:, edges] - noise, axis=1, weights=weights)
    return np.asarray(sums * (sums[0] > CLEAR_EDGE * noise[0].mean()))


def _profiles(pixels: Pixels, positions: Positions, axis: int) -> Array:
    """Return (D, 8, N) lines along an axis. Each is a median of three, which keeps a step sharp."""
    grid, length = pixels.grid, len(STEP)
    side = max((other for other in range(len(grid)) if other != axis), key=lambda a: grid[a])
    along, beside = positions[axis], positions[side]
    fits = (along + length <= grid[axis]) & (beside > 0) & (beside + 1 < grid[side])
    strides = np.cumprod((1, *grid[:0:-1]))[::-1]
    lines = (strides @ np.array(positions))[fits] + strides[axis] * np.arange(length)[:, None]
    rows = [lines - strides[side], lines, lines + strides[side]]
    if pixels.valid is not None:
        whole = np.logical_and.reduce([pixels.valid.take(row).all(axis=0) for row in rows])
        rows = [row[:, whole] for row in rows]
    a, b, c = (pixels.values.reshape(len(pixels.values), -1).take(row, axis=1) for row in rows)
    return np.asarray(np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)))
