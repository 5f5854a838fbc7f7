"""Between a NIfTI header and a `Geometry`. Every scan gets one, as its outputs are NIfTI."""

from typing import Any

import nibabel
import numpy as np

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.nifti import NiftiHeader
from smmseg.io.units import seconds

SINGLE: tuple[Any, ...] = (nibabel.Nifti1Image, nibabel.Nifti2Image)
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # And back.
_MILLIMETRES = {1: 1e3, 3: 1e-3}  # By the code in xyzt_units: metres and microns.
_TIME_BITS, _TIME_UNITS = 0b111000, {0: "s", 8: "s", 16: "ms", 24: "us"}
_FREE_TEXT = ("descrip", "aux_file", "db_name", "intent_name")  # Where a patient may be named.


def geometry_of(header: Any, placed: bool) -> Geometry:
    """Return the grid of a NIfTI header, of which it keeps all but the free text."""
    _check_invertible(header.get_best_affine())
    header, sizes = header.copy(), _sizes(header)
    for field in set(_FREE_TEXT) & set(header.keys()):
        header[field] = b""
    shape = tuple(sizes[axis] for axis in grid_axes(header)[: max(2, 3 - sizes.count(1))])
    world = _world(header)
    spacing = np.linalg.norm(world[:3, : len(shape)], axis=0).tolist()
    kept = NiftiHeader(header.binaryblock, placed)
    return Geometry(shape, tuple(spacing), "mm", world, kept, kept.placement(shape, world))


def scan_geometry(sizes: tuple[int, ...], affine: Array, placed: bool) -> Geometry:
    """Return the grid of a scan in another format, from its sizes along x, y and z and its RAS."""
    _check_invertible(affine)
    return geometry_of(_new_header(sizes, affine), placed)


def _check_invertible(affine: Array) -> None:
    if not np.isfinite(affine).all() or not np.linalg.det(affine):
        raise InputError("its header has a singular voxel-to-world matrix; repair the sform")


def _sizes(header: Any) -> tuple[int, ...]:
    return (*header.get_data_shape(), 1, 1)[:3]


def grid_axes(header: Any) -> list[int]:
    """Return the stored axes in the grid's order, which puts those of one voxel last."""
    return sorted(range(3), key=lambda axis: _sizes(header)[axis] == 1)


def _world(header: Any) -> Array:
    affine: Array = header.get_best_affine()[:, [*grid_axes(header), 3]]
    affine[:3] *= millimetres(header)
    return affine


def header_for(geometry: Geometry) -> Any:
    """Return the source's header, with both of its forms following any move of the grid."""
    if not isinstance(geometry.header, NiftiHeader):
        plain = np.diag((*geometry.spacing, 1, 1)[:4])
        place = None if geometry.on_map else geometry.placement
        world = geometry.world if geometry.world is not None else place.matrix if place else plain
        header = _new_header((*geometry.shape, 1)[:3], world)
        header.set_xyzt_units(geometry.unit)
        return header
    header = parsed(geometry.header)
    if geometry.world is not None and not np.allclose(geometry.world, _world(header), 0, 1e-9):
        stored = np.argsort([*grid_axes(header), 3])
        move = np.linalg.solve(_world(header), geometry.world)[np.ix_(stored, stored)]
        if header["sform_code"] or not header["qform_code"]:
            header.set_sform(header.get_best_affine() @ move)
        if header["qform_code"]:
            header.set_qform(header.get_qform() @ move)
    return header


def parsed(header: NiftiHeader) -> Any:
    """Return nibabel's header."""
    kind = SINGLE[len(header.block) == nibabel.Nifti2Header.sizeof_hdr]
    return kind.header_class(header.block, check=False).as_byteswapped("=")


def millimetres(header: Any) -> float:
    """Return the size of the header's unit of length."""
    return _MILLIMETRES.get(header["xyzt_units"] % 8, 1)


def interval_of(header: Any) -> float | None:
    """Return the seconds between volumes. Most files that name no unit of time mean seconds."""
    unit = _TIME_UNITS.get(header["xyzt_units"] & _TIME_BITS)
    return seconds(float(header["pixdim"][4]), unit) if header["dim"][0] > 3 else None


def set_interval(header: Any, interval: float | None) -> None:
    """Give a header the seconds between volumes, unless it says so already in its own unit."""
    if interval and interval != interval_of(header):
        header["pixdim"][4] = interval
        header["xyzt_units"] = header["xyzt_units"] % 8 + 8


def _new_header(sizes: tuple[int, ...], affine: Array) -> Any:
    header = SINGLE[max(sizes) >= 2**15].header_class()
    header.set_data_shape(sizes)
    header.set_sform(affine, "aligned")
    header.set_qform(affine, "aligned")
    header.set_xyzt_units("mm")
    return header
