"""What the neighbours of sampled pixels say: the noise, the quantisation, and denoised values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.intensity.impulses import alike, upper_median, without_impulses
from smmseg.mixture import Pixels
from smmseg.segmentation.prepare.sampling import Positions, neighbourhoods, take

MAD_TO_SIGMA = 1.4826
ALIKE_SIGMAS = 4  # Two pixels are alike within this many standard deviations of the noise.
FINEST_STEP = 0.003  # Floats have no step, but their flat regions need a floor too.
MOST_EXTREMES = 10_000
EXTREME_COPIES = 10  # Enough to outweigh a split of mere noise, but not a real class.


@dataclass(frozen=True, eq=False)
class Noise:
    """How standardised pixels differ from their neighbours. Each field has shape (D,).

    Attributes:
        sigma: The standard deviation of the noise.
        scale_floor: The variance that quantisation alone accounts for.
    """

    sigma: Array
    scale_floor: Array

    @classmethod
    def of(cls, pixels: Pixels, positions: Positions) -> Self:
        """Measure the noise at the positions."""
        own = take(pixels.values, positions)
        deviations = np.abs(own - upper_median(neighbourhoods(pixels, positions)))
        gaps = np.diff(np.sort(own))
        steps = [upper_median(row[row > 0][None])[0] if row.any() else 0 for row in gaps]
        # The few levels of a drawing are no quantisation: its neighbours seldom differ.
        step = np.minimum(steps, 4 * deviations.mean(axis=1, dtype=float)).clip(FINEST_STEP)
        return cls(np.maximum(MAD_TO_SIGMA * upper_median(deviations), step / 2), step**2 / 12)

    def removed(self, pixels: Pixels, positions: Positions) -> Array:
        """Return (D, N) values, each averaged with the neighbours that are like it.

        Edges and lines keep their values, and the median stands in for an impulse.
        """
        around, tolerance = neighbourhoods(pixels, positions), ALIKE_SIGMAS * self.sigma
        anchor = without_impulses(around, tolerance[:, None, None])
        kept = alike(around, anchor, tolerance[:, None, None])
        shift = ((around - anchor[:, None]) * kept).sum(axis=1) / kept.sum(axis=0).clip(1)
        return np.asarray(anchor + shift, np.float32)

    def with_extremes(self, pixels: Pixels, positions: Positions) -> Positions:
        """Add, for each channel, the brightest and darkest thing beyond the positions' range.

        A small object can lie between all the positions. A lone pixel is not one.
        """
        known, beyond = take(pixels.values, positions), np.zeros(pixels.grid, bool)
        for channel, sampled in zip(pixels.values, known, strict=True):
            beyond |= channel < sampled.min()
            beyond |= channel > sampled.max()
        found = np.flatnonzero(pixels.clear_invalid(beyond))
        if not found.size:
            return positions
        candidates = np.unravel_index(found[:: 1 + len(found) // MOST_EXTREMES], pixels.grid)
        values, margin = self.removed(pixels, candidates), ALIKE_SIGMAS * self.sigma
        brighter = values.argmax(axis=1)[values.max(axis=1) > known.max(axis=1) + margin]
        darker = values.argmin(axis=1)[values.min(axis=1) < known.min(axis=1) - margin]
        added = sorted({*brighter, *darker}) * EXTREME_COPIES
        return tuple(np.r_[at, more[added]] for at, more in zip(positions, candidates, strict=True))
