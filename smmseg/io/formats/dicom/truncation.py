"""Find a slice that ends within its header. dcm2niix takes it for a report, and leaves it out."""

import re
from pathlib import Path

from smmseg.io.formats.dicom import has_pixels, is_dicom

_KIND = slice(164, 196)  # The length and start of the SOP class UID, in a header of any maker.


def cut_short(folder: Path) -> Path | None:
    """Return a file without pixels that starts as a slice does or, if too short, is named so."""
    files = sorted(file for file in folder.glob("[!.]*") if file.is_file())
    slices = {file for file in files if is_dicom(file) and has_pixels(file)}
    kinds, names = set(map(_kind, slices)), set(map(_name_pattern, slices))
    for file in sorted(set(files) - slices):
        short = file.stat().st_size < _KIND.stop
        if (_name_pattern(file) in names) if short else (is_dicom(file) and _kind(file) in kinds):
            return file
    return None


def _kind(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_KIND.stop)[_KIND]


def _name_pattern(path: Path) -> str:
    return re.sub(r"\d+", "0", path.name)
