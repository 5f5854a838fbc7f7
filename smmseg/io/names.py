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
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def is_store(path: Path) -> bool:
    """Whether it is the folder of a Zarr group or array, in version 2 or 3."""
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))
