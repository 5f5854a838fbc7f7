"""DICOM: one file, a folder of one series, or `folder/series_N` in a folder of several."""

import os
import re
from contextlib import suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import TYPE_CHECKING

from smmseg.io.formats.format import Format

if TYPE_CHECKING:
    from smmseg.io.formats.dicom.converter import Series

_PIXEL_DATA = re.compile(rb"\xe0\x7f[\x08\x09\x10]\0|\x7f\xe0\0\x10")  # Its tag, in either order.
_PREFIX = "series_"
# After a preamble of 128 bytes or, in files from before 1993, with the first tags of group 8.
_SIGNATURE = rb".{128}DICM|\x08\0[\0\x05\x08]\0(UL|CS|[\x02-\x40]\0\0\0)"


def is_dicom(path: Path) -> bool:
    """Whether a file starts as DICOM does. Scanners give theirs any name."""
    with suppress(OSError):
        if os.path.isfile(path) and not path.name.startswith("."):
            with path.open("rb") as file:
                return bool(re.match(_SIGNATURE, file.read(132), re.DOTALL))
    return False


def has_pixels(path: Path) -> bool:
    """Whether a DICOM file is an image, rather than a report, a plan or an index."""
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        return bool(_PIXEL_DATA.search(content))


def series_at(path: Path) -> "Series | None":
    """Return the series that a folder, or a name in one, stands for."""
    if path.is_dir():
        found = _series_in(path)
        return found[0] if len(found) == 1 else None
    if not (path.name.startswith(_PREFIX) and path.parent.is_dir()):
        return None
    return next(
        (each for each in _series_in(path.parent) if _PREFIX + each.name == path.name), None
    )


def grouped(folder: Path) -> list[Path]:
    """Return what is in a folder, with each DICOM series as one path in place of its files."""
    own = set(_files_in(folder))
    series = _series_in(folder) if own else ()
    if len(series) in (0, len(own)):  # Single pictures keep their own names.
        return list(folder.iterdir())
    others = [path for path in folder.iterdir() if path not in own]
    return others + [folder / (_PREFIX + each.name) for each in series]


def _series_in(folder: Path) -> tuple["Series", ...]:
    files = tuple(_files_in(folder.absolute()))
    if not files:
        return ()
    from smmseg.io.formats.dicom.converter import list_series

    states = tuple((status.st_size, status.st_mtime_ns) for status in map(Path.stat, files))
    return list_series(files, states)


def _files_in(folder: Path) -> list[Path]:
    return sorted(filter(is_dicom, folder.iterdir()))


def _files(path: Path) -> list[Path]:
    series = series_at(path)
    return [path, *_files_in(path if path.is_dir() else path.parent)] if series else [path]


FORMAT = Format(
    "DICOM",
    "dicom.codec",
    _SIGNATURE,
    read_only=(".dcm", ".dicom", ".ima"),
    files=_files,
    claims=lambda path: series_at(path) is not None,
)
