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

    @property
    def denoised_variance(self) -> Array:
        """About how much variance `removed` leaves."""
        return np.asarray(self.sigma**2 / 9 + self.scale_floor)

    def removed(self, pixels: Pixels, positions: Positions) -> Array:
        """Return the (D, N) denoised values at the positions."""
        return self.averaged(neighbourhoods(pixels, positions))

    def averaged(self, around: Array) -> Array:
        """Average the centre of each neighbourhood with the neighbours that are like it.

        Edges and lines keep their values, and the median stands in for an impulse.
        """
        tolerance = ALIKE_SIGMAS * self.sigma.astype(np.float32)
        anchor = without_impulses(around, tolerance[:, None, None])
        kept = alike(around, anchor, tolerance[:, None, None])
        shift = ((around - anchor[:, None]) * kept).sum(axis=1) / kept.sum(axis=0).clip(1)
        return np.asarray(anchor + shift, np.float32)
