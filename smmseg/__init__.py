"""Unsupervised image segmentation and ensemble registration with spatial mixture models.

Names are imported on first use, so that the command line starts without NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from smmseg.errors import ConvergenceWarning, ResultWarning, SmmsegError
    from smmseg.geometry import Geometry
    from smmseg.image import Image
    from smmseg.io import read_image, read_labels, write_image, write_labels
    from smmseg.io.records.config import load_config
    from smmseg.metrics import evaluate
    from smmseg.registration import Registration, fit_points, register
    from smmseg.segmentation import FittedMixture, Segmentation, atlas_priors, fit_classes, segment
    from smmseg.settings import RegisterSettings, SegmentSettings
    from smmseg.transforms import Transform, Warp, resample

__version__ = "0.1.0"

_MODULES = (
    "errors",
    "settings",
    "image",
    "transforms",
    "segmentation",
    "registration",
    "metrics",
    "io",
    "io.records.config",
)

__all__ = [
    "ConvergenceWarning",
    "FittedMixture",
    "Geometry",
    "Image",
    "RegisterSettings",
    "Registration",
    "ResultWarning",
    "SegmentSettings",
    "Segmentation",
    "SmmsegError",
    "Transform",
    "Warp",
    "atlas_priors",
    "evaluate",
    "fit_classes",
    "fit_points",
    "load_config",
    "read_image",
    "read_labels",
    "register",
    "resample",
    "segment",
    "write_image",
    "write_labels",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in __all__:
            for module in (import_module(f"smmseg.{module}") for module in _MODULES):
                if hasattr(module, name):
                    return getattr(module, name)
        raise AttributeError(f"module 'smmseg' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
