"""Know a file by its content, wherever it has been moved and whatever it is now called."""

from hashlib import file_digest, sha256
from pathlib import Path

from smmseg.io.failures import naming_the_file
from smmseg.io.formats.registry import own_files

DIGITS = 32


def fingerprint(path: Path) -> str:
    """Return the start of a file's SHA-256 or, for an image of many files, that of all theirs."""
    with naming_the_file(path):
        files = [file for file in own_files(path) if not file.is_dir()]
        if not path.exists() and files[1:]:  # One DICOM series among the files of several.
            digests = [path.name, *sorted(map(_digest, files[1:]))]
        else:
            digests = sorted(map(_digest, files))
    whole = digests[0] if len(digests) == 1 else sha256("".join(digests).encode()).hexdigest()
    return whole[:DIGITS]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
