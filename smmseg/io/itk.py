"""ITK transform files, for SimpleITK, ANTs and 3D Slicer.

ITK maps physical points, so a matrix is converted through the place that ITK's own reader gives
each file.
"""

from pathlib import Path

import numpy as np

from smmseg.errors import InputError
from smmseg.image import Geometry
from smmseg.io.atomic import write_text
from smmseg.io.formats import AnyPath, identify
from smmseg.io.headers import NiftiHeader, TiffHeader
from smmseg.registration import Transform

_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_TIFF_UNITS, _JFIF_UNITS = {2: 25.4, 3: 10.0}, {1: 25.4, 2: 10.0}  # Inches and centimetres in mm.


def itk_space(path: AnyPath, geometry: Geometry) -> Transform:
    """Return the map from an image's points to the physical points that ITK gives its file."""
    dims, header = len(geometry.shape), geometry.header
    if isinstance(header, NiftiHeader) and header.placed:
        kept = [*range(dims), 3]
        from_index = (_RAS_TO_LPS @ np.asarray(geometry.world))[np.ix_(kept, kept)]
        if np.linalg.matrix_rank(from_index) <= dims:
            raise InputError(f"{path}: ITK cannot place a 2-D slice that is not axial; drop --itk")
    elif isinstance(header, NiftiHeader):
        from_index = np.diag([*geometry.spacing, 1])
    else:
        return Transform(np.diag([*_pixel_size(Path(path), header), 1, 1][: dims + 1]))
    return Transform(from_index) @ Transform(geometry.index_to_point).inverse()


def write_itk(path: AnyPath, transform: Transform) -> None:
    """Write a map from physical points of the fixed image to those of the moving one."""
    matrix, dims = transform.matrix, transform.dims
    parameters = [*matrix[:-1, :-1].ravel().tolist(), *matrix[:-1, -1].tolist()]
    write_text(
        path,
        "#Insight Transform File V1.0\n"
        "#Transform 0\n"
        f"Transform: AffineTransform_double_{dims}_{dims}\n"
        f"Parameters: {' '.join(map(repr, parameters))}\n"
        f"FixedParameters:{' 0' * dims}\n",
    )


def _pixel_size(path: Path, header: object) -> list[float]:
    """Return the x and y size in ITK, which takes a print resolution for a measurement."""
    unit, density = None, (1.0, 1.0)
    if isinstance(header, TiffHeader):
        unit, density = _TIFF_UNITS.get(header.resolution_unit), header.resolution
    elif identify(path).name == "JPEG":
        from PIL.JpegImagePlugin import JpegImageFile

        with JpegImageFile(path) as picture:
            unit = _JFIF_UNITS.get(picture.info.get("jfif_unit", 0))
            density = picture.info.get("jfif_density", density)
    return [unit / pixels if unit and pixels else 1.0 for pixels in density]
