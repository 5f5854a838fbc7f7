"""PBM, PGM and PPM, with their stored numbers whatever the maxval."""

from pathlib import Path
from typing import Literal

import netpbmfile
import numpy as np

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.format import scaled_pixels
from smmseg.io.raster import TRUNCATED, Admit, Raster, Regions, whole


def read(path: Path, format: str, admit: Admit, *, labels: bool) -> Raster:
    """Read the first picture of a file. In a bitmap, white is 1."""
    with netpbmfile.NetpbmFile(path) as file:
        grid = (file.height, file.width)
        admit(file.frames, file.depth, grid, file.dtype)
        try:
            pixels = file.asarray().reshape(*grid, file.depth)
        except ValueError:
            raise InputError(TRUNCATED) from None
    return Raster.of_picture(~pixels if pixels.dtype == bool else pixels)


def write(path: Path, suffix: str, regions: Regions, *, labels: bool) -> None:
    """Write a binary PGM or PPM, black where there is no data."""
    pixels = whole(regions).as_picture()
    kind: Literal["P5", "P6"] = "P6" if pixels.ndim == 3 else "P5"
    netpbmfile.imwrite(path, pixels, magicnumber=kind, maxval=np.iinfo(pixels.dtype).max)


def itk_space(path: Path, format: str, geometry: Geometry) -> Array:
    """Return the matrix from array indices to ITK's points, which are columns and rows."""
    return scaled_pixels(geometry)
