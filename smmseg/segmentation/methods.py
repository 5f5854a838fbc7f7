"""The five methods, each a choice of components, template and prior for the one engine."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from smmseg.image import Array
from smmseg.mixture import MarkovField, Model, Prior, Proportions, Template, TemplateMean, Window
from smmseg.settings import SegmentSettings

FREEDOM_RANGE = (2.0, 200.0)  # On flat, quantised regions ν and the scale would shrink for ever.
FIRST_FREEDOM = 10.0


@dataclass(frozen=True)
class Method:
    """One method. It has a template or an MRF if it has defaults for them.

    Attributes:
        student: Whether components are Student's t, or else Gaussian.
        defaults: Its values for the settings that it uses and the user left unset.
    """

    student: bool
    defaults: dict[str, Any] = field(default_factory=dict)


METHODS = {
    "gmm": Method(False, {"adapt": False}),
    "smm": Method(True, {"adapt": False}),
    "acap": Method(
        False, {"template_size": 5, "power": 1, "template_in_updates": True, "adapt": False}
    ),
    "scgmm": Method(False, {"beta": 12, "mrf_size": 5, "mrf_weights": "equal", "adapt": False}),
    "smm-mrf": Method(
        True,
        {"template_size": 3, "power": 0, "template_in_updates": False}
        | {"beta": 5, "mrf_size": 3, "mrf_weights": "distance", "adapt": True},
    ),
}


def resolved(settings: SegmentSettings) -> SegmentSettings:
    """Fill in the method's defaults, and unset what the method has no use for."""
    changes = {name: None for method in METHODS.values() for name in method.defaults}
    for name, default in METHODS[settings.method].defaults.items():
        given = getattr(settings, name)
        changes[name] = default if given is None else given
    return settings.updated(changes)


def first_freedom(settings: SegmentSettings, classes: int) -> Array | None:
    """Return the ν that components start with: None for Gaussians."""
    return np.full(classes, FIRST_FREEDOM) if METHODS[settings.method].student else None


def build_model(
    settings: SegmentSettings, spacing: tuple[float, ...], blurred: bool = False
) -> Model:
    """Return the engine's model for resolved settings. Thick slices are coupled less.

    Under a blur the data say little about single pixels, and diagonal neighbours count for more.
    """
    pixels_per_step = np.minimum(sorted(spacing)[1] / np.array(spacing), 1)

    def gaussian(size: int, centre: bool = True) -> Window:
        width = (size - 1) / (2 if blurred else 4)
        return Window.gaussian(width * pixels_per_step, size // 2, centre=centre)

    template = None
    prior: Prior = Proportions()
    if settings.template_size:
        window = gaussian(settings.template_size)
        template = Template(window, settings.power or 0, bool(settings.template_in_updates))
        prior = TemplateMean(window)
    if settings.mrf_size:
        window = gaussian(settings.mrf_size, centre=False)
        if settings.mrf_weights == "equal":
            window = Window.box(round(settings.mrf_size // 2 * step) for step in pixels_per_step)
        prior = MarkovField(window, settings.beta or 0)
    return Model(
        prior, template, freedom_range=FREEDOM_RANGE, shrinkage=float(bool(settings.adapt))
    )
