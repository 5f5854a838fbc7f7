"""The two ways of looking at an ensemble. Lengths are in pixels of the grid at hand."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Lens:
    """How contrast is measured, and how far it is trusted.

    Attributes:
        window: σ of the neighbourhood whose mean and spread are removed. In a volume it is less,
            so that the neighbourhood has about as many pixels.
        faint: Contrast with less than this share of the mean variance is not raised to full.
        signs: Whether the signs of the images' contrasts may change from place to place.
        softest: The least stiffness.
        damping: The curvature that a step allows for, as a multiple of the mean.
    """

    window: float
    faint: float
    signs: bool
    softest: float
    damping: float


ALIKE = Lens(window=4.0, faint=0.2, signs=False, softest=0.7, damping=2.0)
"""For images that show a tissue alike, so that its brightness tells which it is."""

UNLIKE = Lens(window=1.5, faint=0.02, signs=True, softest=2.0, damping=0.8)
"""For images that share only their edges. A soft warp would bend one tissue onto another."""
