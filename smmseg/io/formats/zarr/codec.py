"""OME-Zarr through zarr."""

from pathlib import Path

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.zarr.reading import read
from smmseg.io.formats.zarr.writing import write

__all__ = ["itk_space", "read", "write"]


def itk_space(path: Path, format: str, geometry: Geometry) -> Array:
    """Refuse: ITK has no points for this format."""
    raise InputError(f"{path}: ITK does not read {format}; convert it to TIFF or NIfTI")
