"""NIfTI-1, NIfTI-2, Analyze and FreeSurfer's MGH, through nibabel."""

from contextlib import ExitStack, nullcontext, suppress
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.nifti import MGH, files
from smmseg.io.formats.nifti.geometry import (
    SINGLE,
    geometry_of,
    grid_axes,
    header_for,
    interval_of,
    scan_geometry,
    set_interval,
)
from smmseg.io.formats.nifti.itk import itk_space
from smmseg.io.names import stem
from smmseg.io.raster import TRUNCATED, Admit, Raster, Regions, whole
from smmseg.metadata import Metadata

__all__ = ["itk_space", "read", "write"]

_Gzip: Any = igzip.IGzipFile  # The gzip module's interface, several times as fast.
_MGH: Any = nibabel.MGHImage
_PAIRED: tuple[Any, ...] = (nibabel.Nifti1Pair, nibabel.Nifti2Pair, nibabel.Spm2AnalyzeImage)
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
    values = _scaled(values, proxy.slope, proxy.inter) if scaled else values
    return Raster(values, geometry, metadata=Metadata(interval=_interval(image.header)))


def _open(path: Path) -> Any:
    with path.open("rb") as file:
        # Voxels of a bare .img file may be any bytes, those of gzip's signature included.
        zipped = file.read(2) == b"\x1f\x8b" and path.suffix.lower() != ".img"
    return _Gzip(path, "rb") if zipped else path.open("rb")


def _load(path: Path, streams: list[Any]) -> Any:
    block = streams[0].read(nibabel.Nifti2Header.sizeof_hdr)
    streams[0].seek(0)
    parts = {"header": streams[0], "image": streams[-1], "mat": _spm_matrix(path)}
    for kind in SINGLE if len(streams) == 1 else _PAIRED:
        if kind.header_class.may_contain_header(block):
            return kind.from_file_map(kind.make_file_map(parts), mmap=False)
    if MGH.recognises(block):
        return _MGH.from_file_map(_MGH.make_file_map(parts), mmap=False)
    if len(block) < nibabel.Nifti1Header.sizeof_hdr:
        raise InputError(TRUNCATED)
    raise InputError("not an image: it has no NIfTI header")


def _spm_matrix(path: Path) -> Any:
    """Return SPM's .mat beside an Analyze pair. FSL's text matrices have that suffix as well."""
    matrix = path.with_name(f"{stem(path)}.mat")
    with suppress(OSError), matrix.open("rb") as file:
        if b"\0" in file.read(256):
            return str(matrix)
    return BytesIO()


def _geometry(image: Any) -> Geometry:
    header = image.header
    if isinstance(header, nibabel.Nifti1Header):
        return geometry_of(header, bool(header["sform_code"] or header["qform_code"]))
    sizes = tuple(map(int, (*image.shape, 1, 1)[:3]))
    return scan_geometry(sizes, image.affine, placed=isinstance(image, _MGH))


def _interval(header: Any) -> float | None:
    return interval_of(header) if isinstance(header, nibabel.Nifti1Header) else None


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
    header = header_for(raster.geometry)
    sizes = np.array([*raster.geometry.shape, 1])[np.argsort(grid_axes(header))].tolist()
    beyond = [size for size in values.shape[-2:] if size > 1]
    shape = (*sizes, *beyond) if beyond or sizes[2] > 1 else sizes[: max(2, header["dim"][0])]
    header["cal_min"] = header["cal_max"] = 0
    header.set_intent("label" if labels else "none")
    kind = SINGLE[isinstance(header, nibabel.Nifti2Header)]
    image = kind(values.reshape(shape), None, header, dtype=values.dtype)
    set_interval(image.header, raster.metadata.interval if beyond else None)
    zipped = suffix.endswith(".gz")
    with (
        path.open("xb") as file,
        _Gzip("", "wb", 1, file, mtime=0) if zipped else nullcontext(file) as stream,
    ):
        image.to_stream(stream)
