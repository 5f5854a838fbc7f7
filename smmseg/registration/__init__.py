"""Ensemble registration: transforms, resampling and the search for the motion."""

from smmseg.registration.api import register
from smmseg.registration.resampling import resample
from smmseg.registration.result import Registration, Verdict
from smmseg.registration.scatter import JointIntensities, joint_intensities
from smmseg.registration.transform import Transform

__all__ = [
    "JointIntensities",
    "Registration",
    "Transform",
    "Verdict",
    "joint_intensities",
    "register",
    "resample",
]
