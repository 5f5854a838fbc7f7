"""The settings of `segment`."""

from dataclasses import dataclass
from typing import Literal

from smmseg.settings.declaration import Settings, setting

MAX_CLASSES = 64

Method = Literal["smm-mrf", "gmm", "smm", "acap", "scgmm"]


@dataclass(frozen=True, kw_only=True)
class SegmentSettings(Settings):
    """How to segment. Equation numbers are those of docs/mathematics.md."""

    classes: int | Literal["auto"] = setting(
        "auto", "The number of classes, K.", group="Model", between=(2, MAX_CLASSES), short="-k"
    )
    method: Method = setting(
        "smm-mrf", "The Student's-t MRF method, or one of its baselines.", group="Model"
    )
    beta: float | Literal["auto"] = setting(
        "auto",
        "The strength of the MRF, β of equation 12. Higher is smoother; 12 suits photos.",
        group="Model",
        between=(0, 100),
    )
    mask: str | None = setting(
        None,
        "The pixels to segment: a file, a pattern such as '{stem}_mask.nii.gz', or 'nonzero'.",
        group="Input",
    )
    gray: bool = setting(False, "Reduce colour or bands to one grey channel.", group="Input")
    color_space: Literal["rgb", "lab"] = setting(
        "rgb", "The space in which a colour picture is fitted.", group="Photos"
    )
    regions: int | None = setting(
        None,
        "Merge the class map into at most this many connected regions.",
        group="Photos",
        between=(1, 65535),
    )
    bias_degree: int = setting(
        0, "The degree of a polynomial bias field; 0 fits none.", group="Brains", between=(0, 6)
    )
    tissues: bool = setting(
        False, "Name three classes CSF, grey matter and white matter.", group="Brains"
    )
    prior_weight: float = setting(
        1.0,
        "The exponent on spatial priors; 0 uses them only to start.",
        group="Brains",
        between=(0, 10),
    )
    means: tuple[float, ...] | None = setting(
        None,
        "Starting means in the image's units, class by class, one number for each channel.",
        group="Fitting",
    )
    max_iterations: int = setting(
        100, "The most EM iterations.", group="Fitting", between=(1, 10_000)
    )
