"""The parts of a file's name."""

from os import PathLike
from pathlib import Path

AnyPath = str | PathLike[str]


def suffix(path: AnyPath) -> str:
    """Return the suffix in lower case, counting ".nii.gz" as one."""
    return Path(path).name[len(stem(path)) :].lower()


def stem(path: AnyPath) -> str:
    """Return the file name without its suffix, counting ".nii.gz" as one."""
    path = Path(path)
    if path.name in ("", ".."):  # The working folder, or one above it.
        return path.resolve().name
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
