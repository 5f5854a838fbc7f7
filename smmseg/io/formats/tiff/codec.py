"""TIFF through tifffile."""

from pathlib import Path

from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.format import scaled_pixels
from smmseg.io.formats.tiff.header import TiffHeader
from smmseg.io.formats.tiff.reading import read
from smmseg.io.formats.tiff.writing import write

__all__ = ["itk_space", "read", "write"]

_MILLIMETRES = {2: 25.4, 3: 10.0}  # By the resolution's unit: inches and centimetres.


def itk_space(path: Path, format: str, geometry: Geometry) -> Array:
    """Return the matrix from array indices to ITK's points, which follow the print resolution."""
    header = geometry.header if isinstance(geometry.header, TiffHeader) else TiffHeader()
    unit = _MILLIMETRES.get(header.resolution_unit)
    return scaled_pixels(geometry, *(unit / pixels for pixels in header.resolution if unit))
