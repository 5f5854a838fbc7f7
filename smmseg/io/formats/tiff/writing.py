"""Write TIFF in the flavour, calibration and georeferencing of the source."""

from typing import Any, BinaryIO

import numpy as np
import tifffile

from smmseg.image import Array
from smmseg.io.formats.tiff.header import TiffHeader
from smmseg.io.formats.tiff.metadata import GDAL_METADATA, GEO_TYPES, NODATA, calibrated
from smmseg.io.raster import Raster

_CLASSIC_BYTES = 2**32 - 2**25  # Past this a file needs BigTIFF's offsets.
_NO_UUID = "urn:uuid:00000000-0000-0000-0000-000000000000"  # A random one would differ each run.


def write(file: BinaryIO, suffix: str, raster: Raster, *, labels: bool) -> None:
    """Write a file with named axes. Label maps are deflated, and images left uncompressed."""
    header = _header_for(raster)
    nodata = ("0" if header.geo else None) if labels else _nodata(raster, header)
    values, axes = _arranged(raster.filled(float(nodata or 0)), raster.colour, header)
    imagej, ome = header.flavour == "imagej", header.flavour == "ome"
    metadata = {"axes": axes, **header.calibration, **raster.notes.get("metadata", {})}
    tags = {**header.geo, NODATA: nodata, GDAL_METADATA: raster.notes.get("gdal")}
    bigtiff = values.nbytes > _CLASSIC_BYTES and not imagej
    with tifffile.TiffWriter(file, bigtiff=bigtiff, imagej=imagej, ome=ome) as writer:
        writer.write(
            values,
            photometric="rgb" if raster.colour else "minisblack",
            planarconfig=("contig" if axes[-1] == "S" else "separate") if "S" in axes else None,
            compression="zlib" if labels else None,
            compressionargs={"level": 1} if labels else None,
            resolution=header.resolution,
            resolutionunit=header.resolution_unit,
            metadata=metadata | {"UUID": _NO_UUID} if ome else metadata,
            extratags=[_tag(code, value) for code, value in tags.items() if value],
            software="smmseg",
        )
        unmarked = raster.valid is not None and nodata is None and values.dtype.kind != "f"
        if unmarked and header.flavour == "plain" and set(axes) <= set("YXS"):
            mask = raster.frame(0).valid
            writer.write(mask, photometric="mask", subfiletype=4, compression="zlib", metadata=None)


def _header_for(raster: Raster) -> TiffHeader:
    """Return the source's header, in another flavour only if its own cannot hold the raster."""
    geometry, header = raster.geometry, raster.geometry.header
    imagej_types = ("uint8",) if raster.colour else ("uint8", "int16", "uint16", "float32")
    hyperstack = "imagej" if raster.values.dtype.name in imagej_types else "ome"
    if not isinstance(header, TiffHeader):
        plain = geometry.unit is None and set(geometry.spacing) == {1}
        header = TiffHeader() if plain else calibrated(geometry, hyperstack)
    banded_stack = len(geometry.shape) == 3 and raster.values.shape[1] > 1 and not raster.colour
    if header.flavour == "plain" and banded_stack and not (header.interleaved or header.geo):
        return calibrated(geometry, hyperstack)
    if header.flavour == "imagej" and hyperstack == "ome":
        return calibrated(geometry, hyperstack)
    return header


def _nodata(raster: Raster, header: TiffHeader) -> str | None:
    """Return a value for missing pixels that no valid pixel has: the source's, if it can be."""
    dtype = raster.values.dtype
    candidates = [header.nodata] if header.nodata else []
    if raster.valid is not None:
        candidates.append("nan" if dtype.kind == "f" else str(np.iinfo(dtype).min))
    for text in candidates:
        value = float(text)
        if dtype.kind == "f":
            fits = not float(np.finfo(dtype).max) < abs(value) < np.inf
        else:
            fits = value.is_integer() and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
        where = True if raster.valid is None else raster.valid
        if fits and not np.any(raster.values == value, where=where):
            return text
    return None


def _arranged(values: Array, colour: bool, header: TiffHeader) -> tuple[Array, str]:
    """Return (frames, channels, *grid) in the order to store, and the names of its axes."""
    frames, channels, *_ = values.shape
    values = values.reshape(frames, channels, -1, *values.shape[-2:])
    if header.flavour != "plain":
        order = "TZYXS" if colour else "TZCYX"
    else:
        order = "TZYXS" if header.interleaved or (colour and not header.geo) else "TZSYX"
    values = values.transpose(["TCZYX".index(axis) for axis in order.replace("S", "C")])
    kept = {a: size for a, size in zip(order, values.shape, strict=True) if size > 1 or a in "YX"}
    return values.reshape(*kept.values()), "".join(kept)


def _tag(code: int, value: Any) -> tuple[int, str, int, Any, bool]:
    kind = GEO_TYPES.get(code, "s")
    if kind == "s":
        return code, kind, 0, value.encode(), True
    return code, kind, len(value), np.array(value, kind).tolist(), True
