"""Transforms as values, the motion models, and resampling."""

from smmseg.transforms.resampling import resample
from smmseg.transforms.transform import Transform
from smmseg.transforms.warp import Warp

__all__ = ["Transform", "Warp", "resample"]
