"""A fitted mixture as a value: all that labelling needs, and nothing of the image it came from."""

from dataclasses import asdict, dataclass, replace

from smmseg.errors import SettingsError
from smmseg.image import Array
from smmseg.mixture import Blur, Components
from smmseg.segmentation.measure.noise_law import NoiseLaw
from smmseg.segmentation.methods import resolved
from smmseg.segmentation.prepare.features import Features
from smmseg.settings import SegmentSettings

DEFINING = "classes", "method", "adapt", "gray", "color_space", "tissues"
NEIGHBOURHOOD = "beta", "template_size", "power", "mrf_size", "mrf_weights"


@dataclass(frozen=True, eq=False)
class FittedMixture:
    """K classes and the method that goes with them.

    Attributes:
        settings: Those used, with K and the method's own values filled in.
        features: How values are standardised.
        law: How their spread is then evened out, if it grows with the signal.
        components: For such values, in label order.
        proportions: Shape (K,): the share of each class.
        blur: If the blurred means explain the image, that blur, along the image's own axes.
        shaded: Whether they were fitted after removing shading, as other images then need too.
        converged: Whether the stopping rule was met.
        log_likelihoods: The data term of equation 14, per pixel, at each iteration.
    """

    settings: SegmentSettings
    features: Features
    law: NoiseLaw | None
    components: Components
    proportions: Array
    blur: Blur | None = None
    shaded: bool = False
    converged: bool = True
    log_likelihoods: tuple[float, ...] = ()

    @property
    def linear(self) -> Components:
        """The components for standardised values, each with the scale that the law gives it."""
        if self.law is None:
            return self.components
        means = self.law.restored(self.components.means.T)
        stretch = 1 / self.law.slopes(means).T
        scales = self.components.scales * stretch[:, None] * stretch[..., None]
        return replace(self.components, means=means.T, scales=scales)

    @property
    def classes(self) -> Components:
        """The components in the image's own units."""
        return self.features.restored(self.linear)

    def applied(self, given: SegmentSettings) -> SegmentSettings:
        """Return the settings for another image: the given ones, but for those that classes fix."""
        if given.classes not in ("auto", len(self.components)):
            raise SettingsError(
                f"{given.classes} classes were asked for, and {len(self.components)} given"
            )
        own = asdict(self.settings)
        fixed = {name: own[name] for name in DEFINING}
        unset = {name: own[name] for name in NEIGHBOURHOOD if getattr(given, name) is None}
        return resolved(given.updated(fixed | unset | {"shading": given.shading and self.shaded}))

    def in_order(self, order: Array) -> "FittedMixture":
        """Return the mixture with its classes numbered in another order."""
        return replace(self, components=self.components[order], proportions=self.proportions[order])
