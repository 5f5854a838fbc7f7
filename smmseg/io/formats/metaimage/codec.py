"""Read MetaImage. SimpleITK would add 250 MB for this, and metaimageio reads no 2-D file."""

import zlib
from math import prod
from pathlib import Path

import numpy as np

from smmseg.errors import InputError
from smmseg.image import Array
from smmseg.io.formats.metaimage import DATA_FILE, data_files, read_header
from smmseg.io.formats.nifti.geometry import LPS_TO_RAS, scan_geometry
from smmseg.io.formats.nifti.itk import itk_space
from smmseg.io.raster import TRUNCATED, Admit, Raster

__all__ = ["itk_space", "read"]

_TYPES = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
_TYPES |= {f"U{name}": f"u{code[1]}" for name, code in _TYPES.items()}
_TYPES |= {"FLOAT": "f4", "DOUBLE": "f8"}


def read(path: Path, format: str, admit: Admit, *, labels: bool) -> Raster:
    """Read a scan. As in NIfTI, a fourth axis is channels, or time if there are channels too."""
    with path.open("rb") as file:
        header = read_header(file)
        if DATA_FILE not in header:
            raise InputError(TRUNCATED)
        sizes, dtype = [int(size) for size in header["DimSize"].split()], _dtype(header)
        samples, volumes = int(header.get("ElementNumberOfChannels", 1)), prod(sizes[3:])
        frames, channels = (volumes, samples) if samples > 1 else (1, volumes)
        geometry = scan_geometry(tuple(sizes[:3]), _affine(header, len(sizes)), placed=True)
        admit(frames, channels, geometry.shape, dtype)
        parts = [each.read_bytes() for each in data_files(path, header, file)] or [file.read()]
    size = prod(sizes) * samples * dtype.itemsize // len(parts)
    content = bytearray().join(_pixels(part, size, header) for part in parts)
    stored = np.frombuffer(content, dtype).reshape(volumes, *geometry.shape[::-1], samples)
    values = np.moveaxis(stored.T, -1, 0).reshape(frames, channels, *geometry.shape)
    return Raster(values, geometry)


def _is_true(header: dict[str, str], key: str) -> bool:
    return header.get(key, "").lower().startswith(("t", "1"))


def _dtype(header: dict[str, str]) -> np.dtype[np.generic]:
    name = header["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")
    if name not in _TYPES or not _is_true({"BinaryData": "True"} | header, "BinaryData"):
        raise InputError("its pixels are not binary numbers; save it again with ITK")
    big = _is_true(header, "BinaryDataByteOrderMSB") or _is_true(header, "ElementByteOrderMSB")
    return np.dtype((">" if big else "<") + _TYPES[name])


def _affine(header: dict[str, str], dims: int) -> Array:
    """Return the matrix to RAS. Each entry has several names, and the header's space is LPS."""

    def numbers(default: Array, *keys: str) -> Array:
        text = next((header[key] for key in keys if key in header), None)
        return default if text is None else np.array(text.split(), float).reshape(default.shape)

    directions = numbers(np.eye(dims), "TransformMatrix", "Orientation", "Rotation").T
    spacing = numbers(np.ones(dims), "ElementSpacing", "ElementSize")
    origin = numbers(np.zeros(dims), "Offset", "Position", "Origin")
    affine, kept = np.eye(4), slice(min(dims, 3))
    affine[kept, kept], affine[kept, 3] = (directions * spacing)[kept, kept], origin[kept]
    return LPS_TO_RAS @ affine


def _pixels(content: bytes, size: int, header: dict[str, str]) -> bytes:
    """Return `size` bytes. A HeaderSize of -1 means that they are the last in their file."""
    skipped = int(header.get("HeaderSize", 0))
    if _is_true(header, "CompressedData"):
        stream = zlib.decompressobj(32 + zlib.MAX_WBITS)  # As zlib or as gzip.
        content = stream.decompress(content[max(skipped, 0) :], size + 1)
    else:
        content = content[-size:] if skipped < 0 else content[skipped:]
    if len(content) < size:
        raise InputError(TRUNCATED)
    return content[:size]
