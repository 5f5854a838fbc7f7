"""The components that a segmentation starts from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.mixture import Components
from smmseg.segmentation.brain.contrasts import led_by_clearest
from smmseg.segmentation.fit.fuzzy_start import FuzzyStart
from smmseg.segmentation.measure.clusters import Clusters
from smmseg.segmentation.measure.noise_law import NoiseLaw
from smmseg.segmentation.measure.survey import Survey
from smmseg.segmentation.prepare.observations import Observations
from smmseg.segmentation.prepare.sampling import take
from smmseg.settings import SegmentSettings

TEXTURE_SHARE = 0.3  # Of the spread within classes. The rest is detail, not to be smoothed away.


@dataclass(frozen=True, eq=False)
class Start:
    """Gaussian components: at the given means, else where the priors say, else from clusters.

    Attributes:
        components: For values that are evened out by `law`.
        groups: Shape (N,): the component of each sampled position.
        scale_floor: Shape (D,): the least variance of a component.
        law: The noise law, if the spread grows with the signal.
        held: Whether the means come from more than the values, which alone would lead them astray.
    """

    components: Components
    groups: Array
    scale_floor: Array
    law: NoiseLaw | None = None
    held: bool = False

    @classmethod
    def from_values(cls, survey: Survey, settings: SegmentSettings, classes: int) -> Self:
        """Start as the paper does, with a scale for each class."""
        observed, floor = survey.observed, survey.observed.noise.scale_floor
        fuzzy = FuzzyStart(take(observed.pixels.values, observed.positions), floor)
        if settings.means:
            components = fuzzy.around(_given_means(observed, settings, classes))
        elif observed.priors is not None:
            components = fuzzy.weighted(observed.priors)
        else:
            components = fuzzy.clustered(classes)
        return cls(components, fuzzy.groups(components.means), floor)

    @classmethod
    def from_plateaus(cls, survey: Survey, settings: SegmentSettings, classes: int) -> Self:
        """Start from the classes' pure values, with a noise law and one scale for all."""
        observed, noise = survey.observed, survey.observed.noise
        points, floor, held = survey.points, noise.denoised_variance, False
        if settings.means:
            means = _given_means(observed, settings, classes)
            clusters = Clusters.around(points, floor, means).settled()
        elif observed.priors is not None:
            means = FuzzyStart(points, floor).weighted(observed.priors).means
            clusters = Clusters.around(points, floor, means)
        elif held := settings.tissues and len(points) > 1:
            clusters = led_by_clearest(points, floor, classes)
        else:
            clusters = Clusters.of(points, floor, classes)
        if law := None if held else NoiseLaw.of(clusters):
            clusters = Clusters.around(law.evened(points), floor, law.evened(clusters.centres.T).T)
            clusters = clusters.settled() if observed.priors is None else clusters
        scales = np.tile(TEXTURE_SHARE * clusters.scale + np.diag(noise.sigma**2), (classes, 1, 1))
        components = Components(clusters.centres.astype(float), scales)
        return cls(
            components, clusters.labels, noise.scale_floor, law, held or observed.priors is not None
        )


def _given_means(observed: Observations, settings: SegmentSettings, classes: int) -> Array:
    return observed.features.apply(np.reshape(settings.means or (), (classes, -1)).T).T
