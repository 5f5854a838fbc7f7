"""A camera's EXIF block, through Pillow. JPEG, PNG and TIFF all hold it as TIFF directories."""

import struct
from pathlib import Path
from typing import Any

from PIL.ExifTags import IFD, Base
from PIL.Image import Exif

# Of the first directory only these are the camera's: the rest describe the stored pixels.
_OWN = {Base.Make, Base.Model, Base.DateTime, Base.Artist, Base.Copyright}
_CALIBRATION = range(48_000, 52_000)  # DNG's black level and its kin, and the makers' own.
_LAYOUT = {50341, 50740, 50838, 50839, 50844, 50908, 50909, 51123}  # Not that, or other files'.
_OUTDATED = {Base.MakerNote, Base.ExifImageWidth, Base.ExifImageHeight, IFD.Interop}
_PREFIX = len(b"Exif\0\0II*\0\0\0\0\0")
_ENTRY = 12  # Bytes in a directory for each tag.


def kept_exif(exif: Exif) -> bytes | None:
    """Return what still holds for a moved copy of the picture, or None if it is malformed."""
    kept = Exif()
    kept.endian = "<"
    try:
        own = (code for code in exif if code in _OWN or code in _CALIBRATION)
        kept.update({code: exif[code] for code in own if code not in _LAYOUT})
        for code in (IFD.Exif, IFD.GPSInfo):
            if tags := {k: v for k, v in exif.get_ifd(code).items() if k not in _OUTDATED}:
                kept[code] = tags
        return kept.tobytes() if kept else None
    except Exception:  # Pillow raises what it happens to, and the pixels are sound all the same.
        return None


def tiff_exif(path: Path) -> bytes | None:
    """Return `kept_exif` of a TIFF file's first page."""
    with path.open("rb") as file:
        exif: Any = Exif()
        start = file.read(4)
        exif.bigtiff, exif.endian = b"+" in start, "<" if start.startswith(b"II") else ">"
        file.seek(8 if exif.bigtiff else 4)
        first = int.from_bytes(file.read(file.tell()), "little" if exif.endian == "<" else "big")
        exif.load_from_fp(file, first)
        return kept_exif(exif)


def add_exif(path: Path, block: bytes) -> None:
    """Add a block from `kept_exif` to the first page of a classic little-endian TIFF file.

    tifffile writes no nested directories. So the block goes at the end of the file, followed by
    a new first directory that lists the tags of both.
    """
    exif = Exif()
    exif.load(block)
    with path.open("r+b") as file:

        def directory(offset: int) -> tuple[dict[int, bytes], bytes]:
            file.seek(offset)
            entries = [file.read(_ENTRY) for _ in range(*struct.unpack("<H", file.read(2)))]
            return {struct.unpack_from("<H", entry)[0]: entry for entry in entries}, file.read(4)

        def append(content: bytes) -> int:
            file.write(bytes(file.seek(0, 2) % 2) + content)  # Offsets must be even.
            return file.tell() - len(content)

        own, next_page = directory(*struct.unpack("<4xI", file.read(8)))
        added, _ = directory(append(exif.tobytes(append(b""))[_PREFIX:]))
        entries = [entry for _, entry in sorted((added | own).items())]
        first = append(struct.pack("<H", len(entries)) + b"".join(entries) + next_page)
        file.seek(4)
        file.write(struct.pack("<I", first))
