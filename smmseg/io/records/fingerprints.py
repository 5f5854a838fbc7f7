"""Know a file by its content, wherever it has been moved and whatever it is now called."""

from hashlib import file_digest, sha256
from pathlib import Path

from smmseg.io.failures import naming_the_file
from smmseg.io.formats.registry import source_files

DIGITS = 32


def fingerprint(path: Path) -> str:
    """Return the start of a file's SHA-256 or, for an image of many files, that of all theirs."""
    with naming_the_file(path):
        files = [file for part in source_files(path) for file in _files(part)]
        digests = sorted(map(_digest, files))
    whole = digests[0] if len(digests) == 1 else sha256("".join(digests).encode()).hexdigest()
    return whole[:DIGITS]


def _files(path: Path) -> list[Path]:
    """Return a file, or those in a folder but for the hidden ones that file browsers leave."""
    return list(filter(Path.is_file, path.rglob("[!.]*"))) if path.is_dir() else [path]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
