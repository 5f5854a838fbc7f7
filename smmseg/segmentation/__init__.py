"""Segmentation: prepare, measure, fit and label, on the mixture engine."""

from smmseg.segmentation.api import fit_classes, segment
from smmseg.segmentation.fit.mixture import FittedMixture
from smmseg.segmentation.prepare.atlas import atlas_priors
from smmseg.segmentation.result import ClassSummary, Convergence, Optics, Segmentation

__all__ = [
    "ClassSummary",
    "Convergence",
    "FittedMixture",
    "Optics",
    "Segmentation",
    "atlas_priors",
    "fit_classes",
    "segment",
]
