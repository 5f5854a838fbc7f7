"""Deformable registration: a smooth warp for every image, on top of its global transform."""

from smmseg.registration.deform.fit import deform

__all__ = ["deform"]
