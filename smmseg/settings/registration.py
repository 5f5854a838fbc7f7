"""The settings of `register`."""

from dataclasses import dataclass
from typing import Literal

from smmseg.settings.declaration import Settings, setting

MotionModel = Literal["translation", "rigid", "similarity", "affine", "projective"]


@dataclass(frozen=True, kw_only=True)
class RegisterSettings(Settings):
    """How to register."""

    model: Literal["auto", MotionModel, "deformable"] = setting(
        "auto",
        "The motion between the images. auto takes the narrowest model that a freer one does not "
        "clearly beat, and never deformable.",
        group="Model",
    )
    stiffness: float | Literal["auto"] = setting(
        "auto",
        "With the deformable model, the size of the smallest detail that a warp follows: in "
        "millimetres if the pixel size is known in them, otherwise in pixels. auto takes it from "
        "the images.",
        group="Model",
        between=(0.01, 1e6),
    )
    method: Literal["scgmm", "gmm", "nmi"] = setting(
        "scgmm", "The spatially constrained mixture, or one of its baselines.", group="Model"
    )
    classes: int = setting(
        4, "The number of components, K.", group="Model", between=(1, 64), short="-k"
    )
    beta: float = setting(
        12.0, "The strength of the MRF, β of equation 12.", group="Model", between=(0, 80)
    )
    compare: Literal["contrast", "intensity"] = setting(
        "contrast",
        "What the mixture models: contrast within small patches, which tolerates uneven lighting, "
        "or intensity over the whole overlap, as in the paper.",
        group="Model",
    )
    search: bool = setting(
        True,
        "Search for large rotations and shifts first. Without it, images must start nearly "
        "aligned.",
        group="Fitting",
    )
    despeckle: bool = setting(
        True,
        "Ignore salt and pepper, hot pixels, CT padding, black borders and white stamps.",
        group="Fitting",
    )
    samples: int | Literal["auto"] = setting(
        "auto",
        "The most points to compare at full resolution. More are slower, but better in noise.",
        group="Fitting",
        between=(1000, 2_000_000),
    )
    group_size: int = setting(
        8,
        "The most images fitted at once. More are a series, whose frames are fitted to their mean.",
        group="Fitting",
        between=(3, 32),
    )
