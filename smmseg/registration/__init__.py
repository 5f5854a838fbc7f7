"""Ensemble registration: transforms, resampling and the search for the motion."""

from smmseg.registration.resampling import resample
from smmseg.registration.result import Registration, Verdict
from smmseg.registration.transform import Transform

__all__ = ["Registration", "Transform", "Verdict", "resample"]
