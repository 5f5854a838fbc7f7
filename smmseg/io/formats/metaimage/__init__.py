"""ITK's MetaImage: `key = value` lines, and pixels that follow them or lie in other files."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from smmseg.io.formats.format import Format

DATA_FILE = "ElementDataFile"  # The last key of a header.


def read_header(file: BinaryIO) -> dict[str, str]:
    """Return the entries, and leave the file at what follows them."""
    header: dict[str, str] = {}
    while DATA_FILE not in header and (line := file.readline(2**16)):
        key, _, value = os.fsdecode(line).partition("=")
        header[key.strip()] = value.strip()
    return header


def data_files(path: Path, header: dict[str, str], file: BinaryIO) -> list[Path]:
    """Return the files that hold the pixels, or none if they follow the header."""
    name = header.get(DATA_FILE, "LOCAL")
    if name.upper() == "LOCAL":
        return []
    if name.split()[:1] == ["LIST"]:
        return [path.parent / os.fsdecode(line).strip() for line in file if line.strip()]
    if "%" in name and len(words := name.rsplit(maxsplit=3)) == 4:
        first, last, step = map(int, words[1:])
        return [path.parent / (words[0] % number) for number in range(first, last + 1, step)]
    return [path.parent / name]


def _files(path: Path) -> list[Path]:
    with suppress(OSError, ValueError, TypeError), path.open("rb") as file:
        return [path, *data_files(path, read_header(file), file)]
    return [path]


FORMAT = Format(
    "MetaImage",
    "metaimage.codec",
    rb"\s*(ObjectType|NDims|Comment|DimSize|Element[A-Za-z]+)\s*=",
    read_only=(".mha", ".mhd"),
    files=_files,
)
