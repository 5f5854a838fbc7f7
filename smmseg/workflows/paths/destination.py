"""Where a job writes, and what it must not replace."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from smmseg.errors import OutputError
from smmseg.io.atomic import (
    NOT_REPLACEABLE,
    check_writable,
    is_replaceable,
    move_into_place,
    remove,
)
from smmseg.io.formats.registry import is_image_name
from smmseg.io.formats.zarr import is_store
from smmseg.io.names import suffix
from smmseg.io.records.reports import Origin, read_record

_OTHER_FORMATS = re.compile(r"\.(mnc|np[yz]|mat|h5|hdf5|vt[ik])")


@dataclass(frozen=True)
class Destination:
    """The files, all in one folder, that a job will write. `check` first, and write in `staging`.

    Attributes:
        files: Every output but the record.
        inputs: Every file that the job reads.
        record: The JSON file that says where the outputs came from, under "sources". It appears
            first, so that an interrupted job leaves no output of unknown origin. Without one,
            the files were named outright and are simply replaced.
        sources: What the record of an earlier run must say for this one to replace its results:
            `identity` of the images.
        overwrite: Whether to replace results of other origin as well.
    """

    files: Sequence[Path]
    inputs: Sequence[Path]
    record: Path | None = None
    sources: Sequence[str] = ()
    overwrite: bool = False

    @property
    def outputs(self) -> list[Path]:
        """The files and the record."""
        return [*self.files, *filter(None, [self.record])]

    def check(self) -> None:
        """Refuse a destination that cannot be written, or not without loss. Creates nothing."""
        check_writable(self.outputs[0].parent)
        self._check_replaceable()

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield a hidden folder to write the outputs in, by name, and then move them into place.

        Other runs are kept away meanwhile. If the disk fills up before the last output is
        written, none appears and earlier results stay as they were.
        """
        folder = self.outputs[0].parent
        folder.mkdir(parents=True, exist_ok=True)
        lock = _locked(self.record) if self.record else nullcontext()
        with lock, TemporaryDirectory(".part", ".smmseg-", folder) as stage:
            self._check_replaceable()  # Another run may have finished since `check`.
            try:
                yield Path(stage)
            except OutputError as error:
                raise OutputError(str(error).replace(stage, str(folder))) from None
            for path in reversed(self.outputs):  # The record goes first.
                move_into_place(Path(stage, path.name), path)

    def discard(self, earlier: Sequence[Path]) -> None:
        """Remove an earlier run's outputs, but for those that this job reads or will replace."""
        for path in set(earlier) - set(self.files):
            if path.exists() and is_replaceable(path) and not self._is_input(path):
                remove(path)

    def _is_input(self, path: Path) -> bool:
        inside = path.rglob("*") if path.is_dir() else ()
        return any(file_id(each) in self._input_ids for each in (path, *inside))

    @cached_property
    def _input_ids(self) -> set[tuple[int, int]]:
        return {file_id(path) for path in self.inputs if path.exists()}

    def _check_replaceable(self) -> None:
        existing = [path for path in self.outputs if path.exists()]
        for path in existing:
            if not is_replaceable(path):
                raise OutputError(f"{path}: {NOT_REPLACEABLE}; choose another output with -o")
            if self._is_input(path):
                raise OutputError(f"{path}: is an input; choose another output with -o")
        if existing and self.record and not self.overwrite:
            earlier = (read_record(self.record, Origin) or Origin([])).sources
            if earlier != list(self.sources):
                origin = ", ".join(earlier[:3]) + ", ..." * (len(earlier) > 3)
                raise OutputError(
                    f"{existing[0]}: already there; choose another folder with -o, or use "
                    f"--overwrite to replace what came from {origin or 'another source'}"
                )


def names_a_file(output: Path) -> bool:
    """Return whether `-o` is meant as an image, in whatever format, rather than as a folder."""
    meant = is_image_name(output) or _OTHER_FORMATS.fullmatch(suffix(output).removesuffix(".gz"))
    return is_store(output) or (bool(meant) and not output.is_dir())


def identity(paths: Sequence[Path]) -> list[str]:
    """Return names for the files that do not depend on the working folder."""
    return [os.path.realpath(path) for path in paths]


def file_id(path: Path) -> tuple[int, int]:
    """Return what all the names of one file share, links included."""
    status = path.stat()
    return status.st_dev, status.st_ino


@contextmanager
def _locked(record: Path) -> Iterator[None]:
    from filelock import FileLock

    lock = record.with_name(f".{record.name}.lock")
    with FileLock(lock):
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()
