"""Ensemble registration: preprocess, build pyramids, initialize, optimize, judge the quality."""

from smmseg.registration.api import register
from smmseg.registration.initialize.points import fit_points
from smmseg.registration.quality.joint_intensities import JointIntensities, joint_intensities
from smmseg.registration.result import Registration, Verdict

__all__ = [
    "JointIntensities",
    "Registration",
    "Verdict",
    "fit_points",
    "joint_intensities",
    "register",
]
