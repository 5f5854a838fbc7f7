"""Where ITK puts a NIfTI file, which is not always where nibabel and the standard do."""

from pathlib import Path
from typing import Any

import numpy as np

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.nifti.geometry import LPS_TO_RAS, grid_axes, header_for, millimetres

_SCANNER = 1  # The one code for which ITK prefers the sform.
_SHEAR = 1e-4


def itk_space(path: Path, format: str, geometry: Geometry) -> Array:
    """Return the matrix from array indices to ITK's points, which are in LPS.

    A slice that is stored with three axes is 3-D to ITK. Its matrix is 4x4, from (i, j, 0).
    """
    header = header_for(geometry)
    space = np.eye(4)
    if geometry.placement and geometry.placement.stated:
        space = LPS_TO_RAS @ _form(path, header)
    if header["dim"][0] == 2:
        space, axes = space[np.ix_([0, 1, 3], [0, 1, 3])], [0, 1]
        if np.linalg.matrix_rank(space) < 3:
            raise InputError(f"{path}: ITK cannot place a 2-D slice that is not axial")
    else:
        axes = grid_axes(header)
    dims = len(axes)
    space[:, :dims] *= np.abs(header["pixdim"][1 : dims + 1]) / np.linalg.norm(
        space[:, :dims], axis=0
    )
    space[:dims] *= millimetres(header)
    return space[:, [*axes, dims]]


def _form(path: Path, header: Any) -> Array:
    """Return the form whose directions and origin ITK takes. Its sizes come from pixdim."""
    sform: Array = header.get_sform()
    if header["sform_code"] == _SCANNER or not header["qform_code"]:
        directions = sform[:3, :3] / np.linalg.norm(sform[:3, :3], axis=0)
        if np.allclose(directions.T @ directions, np.eye(3), 0, _SHEAR):
            return sform
    if not header["qform_code"]:
        raise InputError(f"{path}: ITK does not read a sheared sform without a qform")
    return np.asarray(header.get_qform())
