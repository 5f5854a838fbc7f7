"""Transforms as values, the motion models, and resampling."""

from smmseg.transforms.resampling import resample
from smmseg.transforms.transform import Transform

__all__ = ["Transform", "resample"]
