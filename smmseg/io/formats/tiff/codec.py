"""TIFF through tifffile."""

from math import inf
from pathlib import Path

import tifffile

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.format import scaled_pixels
from smmseg.io.formats.tiff.reading import read
from smmseg.io.formats.tiff.writing import write

__all__ = ["itk_space", "read", "write"]

_MILLIMETRES = {2: 25.4, 3: 10.0}  # By the resolution's unit: inches and centimetres.


def itk_space(path: Path, format: str, geometry: Geometry) -> Array:
    """Return the matrix from array indices to ITK's points, which follow the print resolution."""
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        if page.tags.valueof("Orientation", 1) != 1:
            raise InputError(f"{path}: ITK does not follow its orientation tag; save it upright")
        unit = _MILLIMETRES.get(page.tags.valueof("ResolutionUnit"))
        sizes = [unit / dots if unit and 0 < dots < inf else 1 for dots in page.resolution]
    return scaled_pixels(geometry, *sizes)
