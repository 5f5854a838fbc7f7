"""OME-Zarr, and bare Zarr arrays."""

from os.path import isfile
from pathlib import Path

from smmseg.io.formats.format import Format
from smmseg.io.formats.zarr.header import ZarrHeader

__all__ = ["CREATOR", "FORMAT", "ZarrHeader", "is_our_store", "is_store"]

CREATOR = "smmseg"  # The key in the attributes of a store that may be replaced.


def is_store(path: Path) -> bool:
    """Whether it is the folder of a Zarr group or array, in version 2 or 3."""
    return any(isfile(path / name) for name in ("zarr.json", ".zgroup", ".zarray"))


def is_our_store(path: Path) -> bool:
    """Whether it is a store that smmseg wrote. Any other may hold far more than one image."""
    attributes = (path / name for name in ("zarr.json", ".zattrs"))
    return any(
        isfile(file) and f'"{CREATOR}":'.encode() in file.read_bytes() for file in attributes
    )


def _files(path: Path) -> list[Path]:
    return [path, *sorted(path.rglob("*"))]


FORMAT = Format("OME-Zarr", "zarr.codec", rb"(?!)", (".zarr",), files=_files, claims=is_store)
