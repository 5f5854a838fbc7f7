"""ITK transform files, for SimpleITK, ANTs and 3D Slicer.

ITK maps physical points, so a transform is converted through the place that ITK's own reader gives
each file. An affine one is written as text, and any other as a displacement field.
"""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any, Self

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.atomic import atomic, write_text
from smmseg.io.formats.registry import identify
from smmseg.io.limits import require_memory
from smmseg.transforms import Transform
from smmseg.transforms.matrices import is_affine, mapped


@dataclass(frozen=True, eq=False)
class ItkGrid:
    """A file's grid, as ITK sees it.

    Attributes:
        geometry: The grid, as smmseg sees it.
        from_index: The matrix from array indices to ITK's points. It has a third axis for a slice
            that ITK reads as a volume.
    """

    geometry: Geometry
    from_index: Array

    @classmethod
    def of(cls, path: Path, geometry: Geometry) -> Self:
        """Return the grid of an image file."""
        format = identify(path)
        return cls(geometry, format.codec.itk_space(path, format.name, geometry))

    @property
    def dims(self) -> int:
        """The number of coordinates of ITK's points."""
        return len(self.from_index) - 1


def itk_ending(transform: Transform) -> str:
    """Return the end of the name of the file that can hold a transform."""
    affine = transform.is_matrix and is_affine(transform.matrix)
    return "_transform.tfm" if affine else "_displacement.nii.gz"


def write_itk(path: Path, transform: Transform, fixed: ItkGrid, moving: ItkGrid) -> None:
    """Write a map from points of the fixed grid to the moving one's, named as `itk_ending` says."""
    to_index = Transform(moving.geometry.index_to_point).inverse()
    index_map = to_index @ transform @ Transform(fixed.geometry.index_to_point)
    if path.suffix == ".tfm":
        matrix = _widened(index_map.matrix, fixed.dims)
        _write_affine(path, moving.from_index @ matrix @ np.linalg.inv(fixed.from_index))
    else:
        _write_field(path, index_map, fixed, moving)


def _widened(matrix: Array, dims: int) -> Array:
    """Return a homogeneous matrix with any further axis left as it is."""
    wide, own = np.eye(dims + 1), [*range(len(matrix) - 1), dims]
    wide[np.ix_(own, own)] = matrix
    return wide


def _write_affine(path: Path, matrix: Array) -> None:
    dims = len(matrix) - 1
    parameters = [*matrix[:-1, :-1].ravel().tolist(), *matrix[:-1, -1].tolist()]
    write_text(
        path,
        "#Insight Transform File V1.0\n"
        "#Transform 0\n"
        f"Transform: AffineTransform_double_{dims}_{dims}\n"
        f"Parameters: {' '.join(map(repr, parameters))}\n"
        f"FixedParameters:{' 0' * dims}\n",
    )


def _write_field(path: Path, index_map: Transform, fixed: ItkGrid, moving: ItkGrid) -> None:
    """Write a vector at each pixel of the fixed grid, in LPS, as ANTs stores its warps."""
    import nibabel
    from isal.igzip import compress

    from smmseg.io.formats.nifti.geometry import LPS_TO_RAS

    dims, own = fixed.dims, index_map.dims
    shape = (*fixed.geometry.shape, 2)[:dims]  # ITK would read a field of one slice as 2-D.
    require_memory(12 * dims * prod(shape), "the vectors of a displacement field")
    field = np.empty((*shape, dims), np.float32)
    for slab in np.array_split(np.arange(shape[0]), -(-prod(shape) // 2**18)):
        indices = np.array(np.meshgrid(slab, *map(range, shape[1:]), indexing="ij"), float)
        moved = np.concatenate([index_map.map(indices[:own]), indices[own:]])
        vectors = mapped(moving.from_index, moved) - mapped(fixed.from_index, indices)
        field[slab] = np.moveaxis(vectors, 0, -1)
    world = LPS_TO_RAS @ _widened(fixed.from_index, 3)
    nifti: Any = nibabel.Nifti1Image
    image = nifti(field.reshape(*(*shape, 1)[:3], 1, dims), world)
    image.set_qform(world, "scanner")
    image.set_sform(world, "scanner")
    image.header.set_intent("vector")
    image.header.set_xyzt_units("mm")
    with atomic(path) as file:
        file.write(compress(image.to_bytes(), 1, mtime=0))
