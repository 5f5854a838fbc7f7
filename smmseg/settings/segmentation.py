"""The settings of `segment`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from smmseg.errors import SettingsError
from smmseg.settings.declaration import Settings, setting

MAX_CLASSES = 64
MASK_WORDS = ("nonzero", "all")

Method = Literal["smm-mrf", "gmm", "smm", "acap", "scgmm"]


@dataclass(frozen=True, kw_only=True)
class SegmentSettings(Settings):
    """How to segment. Equation numbers are those of docs/mathematics.md.

    A setting left at None takes the method's own value, if the method has a use for it.
    """

    classes: int | Literal["auto"] = setting(
        "auto", "The number of classes, K.", group="Model", between=(2, MAX_CLASSES), short="-k"
    )
    method: Method = setting(
        "smm-mrf", "The Student's-t MRF method, or one of its baselines.", group="Model"
    )
    beta: float | None = setting(
        None,
        "The strength of the MRF, β of equation 12. Higher is smoother; 12 suits photos. "
        "Unset, it is 5 for smm-mrf and 12 for scgmm.",
        group="Model",
        between=(0, 60),
    )
    adapt: bool | None = setting(
        None,
        "Measure the image's blur, shading and noise law, and allow for them. Unset, only smm-mrf "
        "does.",
        group="Model",
    )
    shading: bool = setting(
        True,
        "Let 'adapt' remove shading. Turn this off where gradual changes are what you look for.",
        group="Model",
    )
    mask: str | None = setting(
        None,
        "The pixels to segment: a file, a pattern such as '{stem}_mask.nii.gz', 'nonzero' or "
        "'all'. Unset, only CT padding and the background of a stripped scan are left out.",
        group="Input",
    )
    gray: bool = setting(False, "Reduce colour or bands to one grey channel.", group="Input")
    color_space: Literal["rgb", "lab"] = setting(
        "rgb", "The space in which a colour picture is fitted.", group="Photos"
    )
    regions: int | Literal["auto"] | None = setting(
        None,
        "Merge the class map into this many connected regions; auto stops at what look like "
        "separate objects in a photo. A mask's islands never join.",
        group="Photos",
        between=(1, 65535),
    )
    tissues: bool = setting(
        False,
        "Treat the image as a brain: name three classes as CSF, grey matter and white matter, "
        "and check that they can be.",
        group="Brains",
    )
    prior_weight: float = setting(
        1.0,
        "The exponent on spatial priors; 0 uses them only to start.",
        group="Brains",
        between=(0, 5),
    )
    template_size: int | None = setting(
        None,
        "The odd width q of the mean template; 1 turns it off. Unset: 3, or 5 for acap.",
        group="Neighbourhood",
        between=(1, 15),
    )
    power: float | None = setting(
        None,
        "The template's power p: 1 is the arithmetic mean, 0 the geometric. Unset: 0; acap, 1.",
        group="Neighbourhood",
        between=(-4, 4),
    )
    template_in_updates: bool | None = setting(
        None,
        "Pool over the template in the M-step too. Unset, only acap does.",
        group="Neighbourhood",
    )
    mrf_size: int | None = setting(
        None,
        "The odd width of the MRF's window. Unset: 3, or 5 for scgmm.",
        group="Neighbourhood",
        between=(3, 15),
    )
    mrf_weights: Literal["distance", "equal"] | None = setting(
        None,
        "Weigh the MRF's neighbours by distance, without the centre, or all equally. "
        "Unset: distance, or equal for scgmm.",
        group="Neighbourhood",
    )
    means: tuple[float, ...] | None = setting(
        None,
        "Starting means in the image's units, class by class, one number for each channel.",
        group="Fitting",
    )
    sample_size: int | Literal["all"] = setting(
        40_000,
        "About how many pixels the class parameters of a large image are fitted on.",
        group="Fitting",
        between=(1000, 10**10),
    )
    max_iterations: int = setting(
        100, "The most EM iterations.", group="Fitting", between=(1, 10_000)
    )
    tolerance: float = setting(
        1e-3,
        "Stop when an iteration moves less than this share of the pixels to another class.",
        group="Fitting",
        between=(0, 1),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("template_size", "mrf_size"):
            if (getattr(self, name) or 1) % 2 == 0:
                raise SettingsError(f"'{name}' must be odd, not {getattr(self, name)}")

    @classmethod
    def migrated(cls, stored: Mapping[Any, Any]) -> dict[Any, Any]:
        """Return stored settings with `adapt` in place of the four keys that it replaced."""
        retired = "smooth_start", "bias_degree", "partial_volumes", "radial_bias"
        settings = {key: value for key, value in stored.items() if key not in retired}
        if stored.get("bias_degree") or stored.get("partial_volumes"):
            settings.setdefault("adapt", True)
        elif stored.get("smooth_start") is not None:
            settings.setdefault("adapt", stored["smooth_start"])
        return settings
