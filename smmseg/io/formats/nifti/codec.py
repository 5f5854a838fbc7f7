"""NIfTI-1, NIfTI-2 and Analyze, through nibabel."""

from contextlib import ExitStack, nullcontext
from math import prod
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.nifti import NiftiHeader, files
from smmseg.io.names import stem
from smmseg.io.raster import TRUNCATED, Admit, Raster, Regions, whole

_Gzip: Any = igzip.IGzipFile  # The gzip module's interface, several times as fast.
_SINGLE: tuple[Any, ...] = (nibabel.Nifti1Image, nibabel.Nifti2Image)
_PAIRED: tuple[Any, ...] = (nibabel.Nifti1Pair, nibabel.Nifti2Pair, nibabel.Spm2AnalyzeImage)
_MILLIMETRES = {1: 1e3, 3: 1e-3}  # By the code in xyzt_units: metres and microns.
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_RGB24 = np.dtype([(name, "u1") for name in "RGB"])
_HEADROOM = 256  # float32 keeps 16 bits of a range that lies within this many ranges of zero.


def read(path: Path, format: str, admit: Admit, *, labels: bool) -> Raster:
    """Read a file or a pair. Its fourth axis is channels, or time if there is a fifth as well."""
    with ExitStack() as stack:
        streams = [stack.enter_context(_open(file)) for file in files(path)]
        image = _load(path, streams)
        proxy, geometry = image.dataobj, _geometry(image)
        *series, channels = [size for size in proxy.shape[3:] if size != 1] or [1]
        frames, fields = prod(series), proxy.dtype.names
        scaled = not fields and (proxy.slope, proxy.inter) != (1, 0)
        if fields:
            frames, channels = frames * channels, len(fields)
        admit(frames, channels, geometry.shape, "u1" if fields else "f8" if scaled else proxy.dtype)
        stored = proxy.get_unscaled()
        streams[-1].read(1)  # gzip compares its checksum only at the end.
    stored = stored.reshape(*geometry.shape, frames, -1, order="F")
    values = np.moveaxis(stored, (-2, -1), (0, 1))
    if fields:
        rgb = np.concatenate([values[name] for name in "RGB"], axis=1)
        return Raster(rgb, geometry, values["A"] > 0 if "A" in fields else None, colour=True)
    return Raster(_scaled(values, proxy.slope, proxy.inter) if scaled else values, geometry)


def _open(path: Path) -> Any:
    with path.open("rb") as file:
        # Voxels of a bare .img file may be any bytes, those of gzip's signature included.
        zipped = file.read(2) == b"\x1f\x8b" and path.suffix.lower() != ".img"
    return _Gzip(path, "rb") if zipped else path.open("rb")


def _load(path: Path, streams: list[Any]) -> Any:
    block = streams[0].read(nibabel.Nifti2Header.sizeof_hdr)
    streams[0].seek(0)
    for kind in _SINGLE if len(streams) == 1 else _PAIRED:
        if kind.header_class.may_contain_header(block):
            spm_matrix = str(path.with_name(f"{stem(path)}.mat"))
            parts = {"header": streams[0], "image": streams[-1], "mat": spm_matrix}
            return kind.from_file_map(kind.make_file_map(parts), mmap=False)
    if len(block) < nibabel.Nifti1Header.sizeof_hdr:
        raise InputError(TRUNCATED)
    raise InputError("not an image: it has no NIfTI header")


def _geometry(image: Any) -> Geometry:
    header, sizes = image.header, _sizes(image.header)
    if not np.isfinite(image.affine).all() or not np.linalg.det(image.affine):
        raise InputError("its header has a singular voxel-to-world matrix; repair the sform")
    if isinstance(header, nibabel.Nifti1Header):
        placed = bool(header["sform_code"] or header["qform_code"])
    else:
        header, placed = _new_header(sizes, image.affine), False
    shape = tuple(sizes[axis] for axis in _axes(header)[: max(2, 3 - sizes.count(1))])
    world = _world(header)
    spacing = np.linalg.norm(world[:3, : len(shape)], axis=0).tolist()
    kept = NiftiHeader(header.binaryblock, placed)
    return Geometry(shape, tuple(spacing), "mm", world, kept, kept.placement(shape, world))


def _sizes(header: Any) -> tuple[int, ...]:
    return (*header.get_data_shape(), 1, 1)[:3]


def _axes(header: Any) -> list[int]:
    """Return the stored axes in the grid's order, which puts those of one voxel last."""
    return sorted(range(3), key=lambda axis: _sizes(header)[axis] == 1)


def _world(header: Any) -> Array:
    affine: Array = header.get_best_affine()[:, [*_axes(header), 3]]
    affine[:3] *= _MILLIMETRES.get(header["xyzt_units"] % 8, 1)
    return affine


def _scaled(stored: Array, slope: float, intercept: float) -> Array:
    values = stored * np.float64(slope)
    values += intercept
    low, high = np.nanmin(values), np.nanmax(values)
    return values.astype(np.float32) if max(-low, high) <= _HEADROOM * (high - low) else values


def write(path: Path, suffix: str, regions: Regions, *, labels: bool) -> None:
    """Write one unscaled file. Where there is no data, floats are NaN and integers 0."""
    raster = whole(regions)
    values = raster.filled(np.nan if raster.values.dtype.kind == "f" else 0)
    values = np.moveaxis(values, (0, 1), (-2, -1))
    if raster.colour and values.dtype == np.uint8:
        values = np.ascontiguousarray(values).view(_RGB24)
    header = _header_for(raster.geometry)
    sizes = np.array([*raster.geometry.shape, 1])[np.argsort(_axes(header))].tolist()
    beyond = [size for size in values.shape[-2:] if size > 1]
    shape = (*sizes, *beyond) if beyond or sizes[2] > 1 else sizes[: max(2, header["dim"][0])]
    header["cal_min"] = header["cal_max"] = 0
    header.set_intent("label" if labels else "none")
    kind = _SINGLE[isinstance(header, nibabel.Nifti2Header)]
    image = kind(values.reshape(shape), None, header, dtype=values.dtype)
    zipped = suffix.endswith(".gz")
    with (
        path.open("xb") as file,
        _Gzip("", "wb", 1, file, mtime=0) if zipped else nullcontext(file) as stream,
    ):
        image.to_stream(stream)


def _header_for(geometry: Geometry) -> Any:
    """Return the source's header, with both of its forms following any move of the grid."""
    if not isinstance(geometry.header, NiftiHeader):
        plain = np.diag((*geometry.spacing, 1, 1)[:4])
        world = plain if geometry.world is None else geometry.world
        header = _new_header((*geometry.shape, 1)[:3], world)
        header.set_xyzt_units(geometry.unit)
        return header
    block = geometry.header.block
    kind = _SINGLE[len(block) == nibabel.Nifti2Header.sizeof_hdr]
    header = kind.header_class(block, check=False).as_byteswapped("=")
    if geometry.world is not None and not np.allclose(geometry.world, _world(header), 0, 1e-9):
        stored = np.argsort([*_axes(header), 3])
        move = np.linalg.solve(_world(header), geometry.world)[np.ix_(stored, stored)]
        if header["sform_code"] or not header["qform_code"]:
            header.set_sform(header.get_best_affine() @ move)
        if header["qform_code"]:
            header.set_qform(header.get_qform() @ move)
    return header


def _new_header(sizes: tuple[int, ...], affine: Array) -> Any:
    header = _SINGLE[max(sizes) >= 2**15].header_class()
    header.set_data_shape(sizes)
    header.set_sform(affine, "aligned")
    header.set_qform(affine, "aligned")
    header.set_xyzt_units("mm")
    return header


def itk_space(path: Path, format: str, geometry: Geometry) -> Array:
    """Return the matrix from array indices to ITK's points, which are in LPS."""
    if not (geometry.placement and geometry.placement.stated):
        return np.diag([*geometry.spacing, 1])
    kept = [*range(len(geometry.shape)), 3]
    from_index: Array = (_RAS_TO_LPS @ geometry.placement.matrix)[np.ix_(kept, kept)]
    if np.linalg.matrix_rank(from_index) < len(kept):
        raise InputError(f"{path}: ITK cannot place a 2-D slice that is not axial")
    return from_index
