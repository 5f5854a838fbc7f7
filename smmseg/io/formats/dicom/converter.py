"""Run dcm2niix, which knows the vendors' mosaics, enhanced files and tilts."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory

# Ignore the user's defaults, write no sidecar, stay in the folder, and name files by series number.
_OPTIONS = ("-g", "i", "-b", "n", "-d", "0", "-f", "%s")
_LIST = "-1"  # In place of a key, it makes dcm2niix list them all.
_LISTED = re.compile(r"^\t([\d.]+)\t.*[/\\](\S+)\s*$", re.MULTILINE)
_STUDY_TIME = re.compile(rb"(\x08\0\x30\0(?:TM.\0|.\0\0\0))(\d[\d.]*)", re.DOTALL)


@dataclass(frozen=True)
class Series:
    """One image in a folder.

    Attributes:
        files: All the DICOM files in the folder.
        key: What selects it among them: a checksum of its UID.
        stem: What dcm2niix calls it: its number, and any echo or phase, as in "7_e2_ph".
        name: The same, with the key if another series in the folder has that stem.
        stamped: Whether each slice has a study time of its own, as when ITK writes them.
    """

    files: tuple[Path, ...]
    key: str
    stem: str
    name: str
    stamped: bool

    def convert(self, into: str) -> tuple[bool, str]:
        """See `convert`."""
        with _folder(self.files, self.stamped) as folder:
            return convert(folder, into, "-n", self.key)


def convert(source: Path, into: str, *options: str) -> tuple[bool, str]:
    """Write NIfTI files. Return whether that went well, and all that was printed."""
    from subprocess import DEVNULL, PIPE, STDOUT

    import dcm2niix

    arguments = [*_OPTIONS, *options, "-o", into, str(source.absolute())]
    done = dcm2niix.main(arguments, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT)
    return done.returncode == 0, done.stdout.decode(errors="replace")


@lru_cache(maxsize=64)
def list_series(files: tuple[Path, ...], state: object) -> tuple[Series, ...]:
    """Return the series among a folder's files. `state` is anything that changes when they do."""
    for stamped in (False, True):
        with _folder(files, stamped) as folder, TemporaryDirectory() as nowhere:
            succeeded, log = convert(folder, nowhere, "-n", _LIST)
        if "not stacked: Study Date/Time" not in log:
            break
    # The parts of a series that cannot be stacked are written as 7, 7a, 7b...
    stacks = Counter(_LISTED.findall(log))
    found = [
        (k, stem + end) for (k, stem), n in stacks.items() for end in ("", *ascii_lowercase)[:n]
    ]
    if not succeeded and "No valid DICOM" not in log:  # What it fails on, it does not list.
        found.append((_LIST, "unreadable"))
    uses = Counter(stem for _, stem in found)
    return tuple(
        Series(
            files, key, stem, stem if uses[stem] == 1 else f"{stem}_{key.split('.')[0]}", stamped
        )
        for key, stem in found
    )


@contextmanager
def _folder(files: Sequence[Path], stamped: bool) -> Iterator[Path]:
    """Yield the files' folder, or one of copies whose study times dcm2niix will not part."""
    if not stamped:
        yield files[0].parent
        return
    with TemporaryDirectory() as copies:
        for file in files:
            alike = _STUDY_TIME.sub(
                lambda m: m[1] + re.sub(rb"\d", b"0", m[2]), file.read_bytes(), 1
            )
            Path(copies, file.name).write_bytes(alike)
        yield Path(copies)
