"""The methods of registration, as data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from smmseg.registration.optimize.joint_mixture import Alignment, Effort, align_by_mixture
from smmseg.registration.optimize.nmi import align_by_nmi
from smmseg.registration.pyramid.views import View
from smmseg.settings import RegisterSettings
from smmseg.settings.registration import MotionModel


@dataclass(frozen=True)
class Method:
    """One way to fit the motion at one resolution.

    Attributes:
        align: Moves the images of a view.
        joint: Whether it fits a mixture to a whole group, rather than one image to another.
        spatial: Whether that mixture has the MRF prior.
    """

    align: Callable[[View, MotionModel, RegisterSettings, Effort], Alignment]
    joint: bool = False
    spatial: bool = False


def _mixture(spatial: bool) -> Method:
    return Method(partial(align_by_mixture, spatial=spatial), joint=True, spatial=spatial)


METHODS = {"scgmm": _mixture(True), "gmm": _mixture(False), "nmi": Method(align_by_nmi)}
