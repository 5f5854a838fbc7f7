"""Read NRRD through pynrrd."""

from math import prod
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from nrrd.reader import _determine_datatype

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.nifti.geometry import LPS_TO_RAS, scan_geometry
from smmseg.io.formats.nifti.itk import itk_space as nifti_space
from smmseg.io.raster import Admit, Raster
from smmseg.io.units import MILLIMETRES

_SPATIAL = ("domain", "space", "???", "none")
_COLOURS = ("RGB-color", "RGBA-color", "3-color", "4-color")


def read(path: Path, format: str, admit: Admit, *, labels: bool) -> Raster:
    """Read a scan. An axis that is not space is time if it says so, and otherwise channels."""
    with path.open("rb") as file:
        header = nrrd.read_header(file)
        sizes, kinds = (
            header["sizes"].tolist(),
            header.get("kinds", ["domain"] * header["dimension"]),
        )
        space = _spatial_axes(header, kinds)
        time = [axis for axis, kind in enumerate(kinds) if kind == "time" and axis not in space]
        rest = [axis for axis in range(len(sizes)) if axis not in space + time]
        affine = _affine(header, space)
        affine[:3] *= _millimetres(header)
        geometry = scan_geometry(
            tuple(sizes[axis] for axis in space), affine, "space directions" in header
        )
        frames, channels = (prod(sizes[axis] for axis in axes) for axes in (time, rest))
        admit(frames, channels, geometry.shape, _determine_datatype(header))
        name = header.get("data file", header.get("datafile", ""))
        if "%" in name or "LIST" in name:
            raise InputError("its slices are in separate files; save it as one .nrrd")
        stored = nrrd.read_data(header, file, str(path))
    values = stored.transpose(time + rest + space).reshape(frames, channels, *geometry.shape)
    if not any(kinds[axis] in _COLOURS for axis in rest):
        return Raster(values, geometry)
    return Raster(values[:, :3], geometry, values[:, 3:] > 0 if channels > 3 else None, colour=True)


def _spatial_axes(header: dict[str, Any], kinds: list[str]) -> list[int]:
    if "space directions" in header:
        axes = np.flatnonzero(np.isfinite(header["space directions"]).all(axis=1)).tolist()
    else:
        axes = [axis for axis, kind in enumerate(kinds) if kind in _SPATIAL]
    if len(axes) < 2:
        raise InputError("it has fewer than two axes of space")
    return list(axes[:3])


def _affine(header: dict[str, Any], axes: list[int]) -> Array:
    """Return the matrix to RAS. As in ITK, a space without anatomical names is LPS."""
    affine = np.eye(4)
    if "space directions" in header:
        directions = header["space directions"][axes, :3].T
        affine[: len(directions), : len(axes)] = directions
        if len(axes) == 2:
            normal = np.cross(affine[:3, 0], affine[:3, 1])
            affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    elif "spacings" in header:
        affine[range(len(axes)), range(len(axes))] = np.nan_to_num(header["spacings"][axes], nan=1)
    origin = np.nan_to_num(header.get("space origin", ()))[:3]
    affine[: len(origin), 3] = origin
    name = header.get("space", "")
    letters = "".join(word[0] for word in name.split("-")) if "-" in name else name
    flips = {"RAS": np.eye(4), "LAS": np.diag([-1.0, 1, 1, 1])}.get(letters[:3].upper(), LPS_TO_RAS)
    return np.asarray(flips @ affine)


def _millimetres(header: dict[str, Any]) -> float:
    units = header.get("space units") or header.get("units") or []
    return next((MILLIMETRES[unit] for unit in units if unit in MILLIMETRES), 1.0)


def itk_space(path: Path, format: str, geometry: Geometry) -> Array:
    """Return the matrix from array indices to ITK's points: LPS, in the file's own unit."""
    space = nifti_space(path, format, geometry)
    space[:-1] /= _millimetres(nrrd.read_header(str(path)))
    return space
