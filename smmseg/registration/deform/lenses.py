"""Ways of looking at an ensemble. Lengths are in pixels of the grid at hand."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Lens:
    """How contrast is measured, and how far it is trusted.

    Attributes:
        window: σ of the neighbourhood whose mean and spread are removed.
        faint: Contrast with less than this share of the mean variance is not raised to full.
        signs: Whether the signs of the images' contrasts may change from place to place.
        softest: The least stiffness.
        power: Of a wave's frequency, in the cost of bending. A lower one allows sharper turns.
        volume: The weight of a change of volume, in squared pixels of misfit.
        damping: The curvature that a step allows for, as a multiple of the mean.
    """

    window: float
    faint: float
    signs: bool
    softest: float
    power: float
    volume: float
    damping: float


ALIKE = {
    2: Lens(window=5.0, faint=0.2, signs=False, softest=0.6, power=2.5, volume=0.52, damping=2.8),
    3: Lens(window=2.4, faint=0.5, signs=False, softest=0.9, power=4, volume=0.06, damping=1.1),
}
"""For images that show a tissue alike, by their dimensions. In a volume a narrower window holds as
many pixels, and nothing has left the plane, so volume needs less of a guard."""

UNLIKE = Lens(window=1.5, faint=0.02, signs=True, softest=2.0, power=4, volume=0.5, damping=0.8)
"""For images that share only their edges. A soft warp would bend one tissue onto another."""
