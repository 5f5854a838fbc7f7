"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from smmseg.errors import OutputError


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` only if the block finishes.

    Missing folders are made. A killed process leaves at most a hidden ".smmseg-*.part" file.

    Raises:
        OutputError: The file cannot be written. Whatever was at `path` is untouched.
    """
    path = Path(path)
    with _reporting(path):
        if path.exists() and not path.is_file():
            raise OutputError(f"{path}: cannot be written, because it is not a regular file")
        path.parent.mkdir(parents=True, exist_ok=True)
        with _partial_file(path.parent) as partial:
            with partial.open("xb") as file:
                yield file
            partial.replace(path)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 atomically, with line ends as given."""
    with atomic(path) as file:
        file.write(text.encode(errors="backslashreplace"))  # File names need not be Unicode.


def check_writable(folder: str | os.PathLike[str]) -> None:
    """Refuse a folder that could not be made or written to. Nothing is left behind."""
    folder = Path(folder)
    with _reporting(folder):
        nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
        if not nearest.is_dir():
            raise OutputError(f"{folder}: cannot be written, because {nearest} is not a folder")
        with _partial_file(nearest) as probe:
            probe.write_bytes(b"\0")


@contextmanager
def _partial_file(folder: Path) -> Iterator[Path]:
    partial = folder / f".smmseg-{os.urandom(8).hex()}.part"
    try:
        yield partial
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror.lower() if error.strerror else f"{error}; is the disk full?"
        raise OutputError(f"{path}: cannot be written: {cause}") from error
