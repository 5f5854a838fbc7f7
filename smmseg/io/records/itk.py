"""ITK transform files, for SimpleITK, ANTs and 3D Slicer.

ITK maps physical points, so a matrix is converted through the place that ITK's own reader gives
each file.
"""

from pathlib import Path

from smmseg.geometry import Geometry
from smmseg.io.atomic import write_text
from smmseg.io.formats.registry import identify
from smmseg.io.names import AnyPath
from smmseg.transforms import Transform


def itk_space(path: AnyPath, geometry: Geometry) -> Transform:
    """Return the map from an image's points to the physical points that ITK gives its file."""
    format = identify(Path(path))
    from_index = format.codec.itk_space(Path(path), format.name, geometry)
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
