"""Segmentation: from an image and settings to a label map, on the mixture engine."""

from smmseg.segmentation.api import segment, segment_image, working_bytes
from smmseg.segmentation.prepare.atlas import atlas_priors
from smmseg.segmentation.result import Bias, ClassSummary, Convergence, Segmentation

__all__ = [
    "Bias",
    "ClassSummary",
    "Convergence",
    "Segmentation",
    "atlas_priors",
    "segment",
    "segment_image",
    "working_bytes",
]
