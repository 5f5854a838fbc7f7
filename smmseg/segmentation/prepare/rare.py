"""Add to a sample the small objects that lie between all its positions."""

import numpy as np

from smmseg.image import Array, Mask
from smmseg.mixture import Pixels
from smmseg.segmentation.prepare.noise import ALIKE_SIGMAS, Noise
from smmseg.segmentation.prepare.sampling import Positions, neighbourhoods, take

MOST_CANDIDATES = 10_000
COPIES = 10  # Enough to outweigh a split of mere noise, but not a real class.
RARE = 0.002  # The share of the sample within a gap between its classes.


def with_extremes(pixels: Pixels, positions: Positions, noise: Noise) -> Positions:
    """Add, for each channel, the brightest and darkest thing beyond the positions' range."""
    known, beyond = take(pixels.values, positions), np.zeros(pixels.grid, bool)
    for channel, sampled in zip(pixels.values, known, strict=True):
        beyond |= channel < sampled.min()
        beyond |= channel > sampled.max()
    candidates = _some(pixels, beyond)
    if not candidates[0].size:
        return positions
    values, margin = noise.removed(pixels, candidates), ALIKE_SIGMAS * noise.sigma
    brighter = values.argmax(axis=1)[values.max(axis=1) > known.max(axis=1) + margin]
    darker = values.argmin(axis=1)[values.min(axis=1) < known.min(axis=1) - margin]
    return _extended(positions, candidates, sorted({*brighter, *darker}))


def with_rare_levels(pixels: Pixels, positions: Positions, noise: Noise) -> Positions:
    """Add, for each channel, the flattest thing in the widest gap among the positions' values."""
    ranked = np.sort(take(pixels.values, positions))
    lag = int(RARE * ranked.shape[1]) + 1
    for channel, levels, sigma in zip(pixels.values, ranked[:, lag:-lag], noise.sigma, strict=True):
        gaps = levels[lag:] - levels[:-lag]
        if gaps.max(initial=0) <= 2 * ALIKE_SIGMAS * sigma:
            continue
        low, high = levels[gaps.argmax() + np.array([0, lag])] + 2 * sigma * np.array([1, -1])
        candidates = _some(pixels, (channel > low) & (channel < high))
        if candidates[0].size:
            roughness = _roughness(pixels, candidates, noise)
            flattest = [int(roughness.argmin())] * bool(roughness.min() < 2 * ALIKE_SIGMAS)
            positions = _extended(positions, candidates, flattest)
    return positions


def _roughness(pixels: Pixels, positions: Positions, noise: Noise) -> Array:
    """Return the range of each neighbourhood, in standard deviations of the noise."""
    ranges = np.ptp(neighbourhoods(pixels, positions), axis=1) / noise.sigma[:, None]
    return np.asarray(ranges.max(axis=0))


def _some(pixels: Pixels, where: Mask) -> Positions:
    found = np.flatnonzero(pixels.clear_invalid(where))
    return np.unravel_index(found[:: 1 + len(found) // MOST_CANDIDATES], pixels.grid)


def _extended(positions: Positions, candidates: Positions, chosen: list[int]) -> Positions:
    pairs = zip(positions, candidates, strict=True)
    return tuple(np.r_[at, more[chosen * COPIES]] for at, more in pairs)
