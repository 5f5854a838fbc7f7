"""Segmentation: from an image and settings to a label map, on the mixture engine."""

from smmseg.segmentation.atlas import atlas_priors
from smmseg.segmentation.pipeline import segment, working_bytes
from smmseg.segmentation.result import Bias, ClassSummary, Convergence, Segmentation

__all__ = [
    "Bias",
    "ClassSummary",
    "Convergence",
    "Segmentation",
    "atlas_priors",
    "segment",
    "working_bytes",
]
