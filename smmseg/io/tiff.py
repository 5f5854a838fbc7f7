"""TIFF, BigTIFF, GeoTIFF, ImageJ hyperstacks and OME-TIFF, through tifffile."""

from smmseg.io.tiff_reading import read
from smmseg.io.tiff_writing import write

__all__ = ["read", "write"]
