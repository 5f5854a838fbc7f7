"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from smmseg.errors import OutputError
from smmseg.io.formats.zarr import is_our_store

NOT_REPLACEABLE = "is not a regular file, nor a Zarr store that smmseg wrote"
# What GDAL and QGIS keep beside a file, and would go on showing in place of a new one's content.
_CACHES = (".aux.xml", ".ovr", ".msk", ".msk.ovr")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a free name, whose file or Zarr store takes the place of `path` if the block finishes.

    Missing folders are made. A killed process leaves at most a hidden ".smmseg-*.part".

    Raises:
        OutputError: It cannot be written. Whatever was at `path` is untouched.
    """
    path = Path(path)
    with reporting(path):
        if not is_replaceable(path):
            raise OutputError(f"{path}: cannot be written, because it {NOT_REPLACEABLE}")
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch(path.parent) as partial:
            yield partial
            move_into_place(partial, path)


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` only if the block finishes."""
    with replacing(path) as partial, partial.open("xb") as file:
        yield file


def is_replaceable(path: Path) -> bool:
    """Whether a path is free, or holds what could be one output: a file, or a store of ours."""
    return not path.exists() or path.is_file() or is_our_store(path)


def move_into_place(new: Path, path: Path) -> None:
    """Rename a file or a store with its sidecars, and remove what described the one it replaces."""
    with scratch(path.parent) as earlier:
        if path.exists() and (new.is_dir() or path.is_dir()):  # These cannot be renamed over.
            path.rename(earlier)
        new.replace(path)
    for ending in _CACHES:
        if os.path.lexists(f"{new}{ending}"):
            Path(f"{new}{ending}").replace(f"{path}{ending}")
        elif os.path.lexists(f"{path}{ending}"):
            Path(f"{path}{ending}").unlink()


def remove(path: Path) -> None:
    """Remove a file, a link or a whole folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 atomically, with line ends as given."""
    with atomic(path) as file:
        file.write(text.encode(errors="backslashreplace"))  # File names need not be Unicode.


def check_writable(folder: str | os.PathLike[str]) -> None:
    """Refuse a folder that could not be made or written to. Nothing is left behind."""
    folder = Path(folder)
    with reporting(folder):
        nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
        if not nearest.is_dir():
            raise OutputError(f"{folder}: cannot be written, because {nearest} is not a folder")
        with scratch(nearest) as probe:
            probe.write_bytes(b"\0")


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """Yield a hidden, free name in a folder, and afterwards remove whatever has it."""
    partial = folder / f".smmseg-{os.urandom(8).hex()}.part"
    try:
        yield partial
    finally:
        with suppress(OSError):
            remove(partial)


@contextmanager
def reporting(path: Path) -> Iterator[None]:
    """Raise what the system refuses as an `OutputError` about `path`."""
    try:
        yield
    except OSError as error:
        cause = error.strerror.lower() if error.strerror else f"{error}; is the disk full?"
        raise OutputError(f"{path}: cannot be written: {cause}") from error
