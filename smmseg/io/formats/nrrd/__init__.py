"""NRRD, in one file or with a detached header."""

import os
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from smmseg.io.formats.format import Format


def _files(path: Path) -> list[Path]:
    """Return the header, and the file that it names if it is detached."""
    with suppress(OSError), path.open("rb") as file:
        for line in takewhile(bytes.strip, file):
            key, _, name = os.fsdecode(line).partition(": ")
            if key in ("data file", "datafile") and "%" not in name and "LIST" not in name:
                return [path, path.parent / name.strip()]
    return [path]


FORMAT = Format("NRRD", "nrrd.codec", rb"NRRD000", read_only=(".nrrd", ".nhdr"), files=_files)
