"""The settings of `register`."""

from dataclasses import dataclass
from typing import Literal

from smmseg.settings.declaration import Settings, setting

MotionModel = Literal["translation", "rigid", "similarity", "affine"]


@dataclass(frozen=True, kw_only=True)
class RegisterSettings(Settings):
    """How to register."""

    model: MotionModel = setting("rigid", "The motion between the images.", group="Model")
    method: Literal["scgmm", "gmm", "nmi"] = setting(
        "scgmm", "The spatially constrained mixture, or one of its baselines.", group="Model"
    )
    classes: int = setting(
        6, "The number of components, K.", group="Model", between=(1, 64), short="-k"
    )
    beta: float = setting(
        12.0, "The strength of the MRF, β of equation 12.", group="Model", between=(0, 100)
    )
