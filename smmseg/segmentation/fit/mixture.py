"""A fitted mixture as a value: all that labelling needs, and nothing of the image it came from."""

from dataclasses import dataclass

from smmseg.image import Array
from smmseg.intensity.scaling import Scaling
from smmseg.mixture import Components
from smmseg.settings import SegmentSettings


@dataclass(frozen=True, eq=False)
class FittedMixture:
    """K classes and the method that goes with them.

    Attributes:
        settings: Those used, with K and the method's own values filled in.
        scaling: How values are standardised.
        components: For standardised values.
        proportions: Shape (K,): the share of each class.
        odds: Shape (K,): fixed factors on the classes' priors, if there are any.
        order: Shape (K,): the component of each label, from 1.
        converged: Whether the stopping rule was met.
        log_likelihoods: The data term of equation 14, per pixel, at each iteration.
    """

    settings: SegmentSettings
    scaling: Scaling
    components: Components
    proportions: Array
    odds: Array | None
    order: Array
    converged: bool
    log_likelihoods: tuple[float, ...]
