"""The images that one `register` job aligns: whole files, or the frames of some."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeGuard

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.io import is_image, is_image_name
from smmseg.workflows.apply.contents import Contents, Held, View, open_contents
from smmseg.workflows.paths.names import distinct_stems

MEAN = "mean"
FEW_FILES = 8  # More files than this are taken to be a series.


@dataclass(frozen=True, eq=False)
class File:
    """One file of an ensemble.

    Attributes:
        path: As it was given.
        stem: What its outputs are named after. No two files share it.
        contents: Its images.
        members: Their positions in the ensemble.
    """

    path: Path
    stem: str
    contents: Contents
    members: range


@dataclass(frozen=True, eq=False)
class Member:
    """One image of an ensemble, and its position in its file."""

    file: File
    index: int

    @property
    def frame(self) -> int | None:
        """Its number from 1, if its file was taken apart."""
        return self.index + 1 if len(self.file.members) > 1 else None

    @property
    def stem(self) -> str:
        """What its own outputs are named after."""
        digits = len(str(len(self.file.members)))
        return f"{self.file.stem}_{self.frame:0{digits}}" if self.frame else self.file.stem

    @property
    def geometry(self) -> Geometry:
        """Its whole grid."""
        return self.file.contents.geometry

    @cached_property
    def view(self) -> View:
        """Its pixels, or an overview if it is large."""
        return self.file.contents.view(self.index)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Images in the order given.

    Attributes:
        files: They hold at least two images, all in one kind of space.
        reference: The position of the reference, or None for the ensemble's own middle.
    """

    files: Sequence[File]
    reference: int | None

    @cached_property
    def members(self) -> list[Member]:
        """Every image."""
        return [Member(file, index) for file in self.files for index in range(len(file.members))]

    @property
    def anchor(self) -> int:
        """The position of the image whose grid the outputs are on."""
        return self.reference or 0

    @property
    def grid(self) -> Geometry:
        """The grid of the outputs."""
        return self.members[self.anchor].geometry

    @property
    def series(self) -> list[range]:
        """The positions of the images of each series: a file's frames, or many files in order."""
        found = [file.members for file in self.files if _is_series(file.contents)]
        return found or [range(len(self.members))] * (len(self.files) > FEW_FILES)

    @property
    def unsplit_scans(self) -> list[Path]:
        """The scans, beside the reference, whose volumes move as one."""
        whole = (f for f in self.files if len(f.members) == 1 and self.anchor not in f.members)
        return [file.path for file in whole if _has_volumes(file.contents)]


def read_ensemble(paths: Sequence[Path], reference: str | None = None) -> Ensemble:
    """Read the images of one job.

    A file alone is taken apart into its frames, pages or bands. Among others, one with a time axis
    is too. So are a scan's volumes and a stack's pages, if they are given another reference.

    Args:
        paths: The files.
        reference: One of the files, a further file, the number of an image from 1, or "mean".
    """
    paths, named = list(paths), None
    _refuse_folders(paths)
    if is_file_name(reference):
        if not any(_same_file(path, reference) for path in paths):
            paths.append(Path(reference))
        named = [_same_file(path, reference) for path in paths].index(True)
    opened = [open_contents(path) for path in paths]
    files: list[File] = []
    for index, (path, stem) in enumerate(zip(paths, distinct_stems(paths), strict=True)):
        contents = opened[index]
        if len(paths) == 1:
            contents = contents.apart()
        elif reference == MEAN or named not in (None, index):
            contents = _as_series(contents, opened[named or 0].geometry)
        first = files[-1].members.stop if files else 0
        files.append(File(path, stem, contents, range(first, first + contents.count)))
    _check(files)
    if reference == MEAN:
        return Ensemble(files, None)
    position, count = int(reference or 1) - 1 if named is None else 0, files[-1].members.stop
    if position not in range(count):
        raise InputError(f"--reference {reference}: the images are numbered 1 to {count}")
    return Ensemble(files, position if named is None else files[named].members.start)


def _refuse_folders(paths: Sequence[Path]) -> None:
    for folder in (path for path in paths if path.is_dir() and not is_image(path)):
        ending = next((p.suffix for p in sorted(folder.iterdir()) if is_image_name(p)), ".tif")
        example = f"smmseg register {shlex.quote(str(folder))}/*{ending}"
        raise InputError(
            f"{folder} is a folder; name the images of one ensemble ({example}), or say with "
            "--group-by how it holds many"
        )


def is_file_name(reference: str | None) -> TypeGuard[str]:
    """Whether a reference is given as a file, rather than by its number or as the mean."""
    if reference is None or reference == MEAN:
        return False
    return not reference.isdecimal() or Path(reference).is_file()


def _same_file(path: Path, other: str) -> bool:
    return os.path.realpath(path) == os.path.realpath(other)


def _as_series(contents: Contents, reference: Geometry) -> Contents:
    """Return a scan as its volumes, or a stack as its pages if the reference is a picture."""
    pages = len(contents.geometry.shape) > len(reference.shape) and contents.geometry.world is None
    return contents.apart() if pages or _has_volumes(contents) else contents


def _has_volumes(contents: Contents) -> bool:
    """Whether it is a scan with a fourth axis, which is read as channels and is mostly time."""
    layout = contents.layout
    return layout.geometry.world is not None and layout.channels > 1 and not layout.colour


def _is_series(contents: Contents) -> bool:
    bands = isinstance(contents, Held) and contents.frames.kind == "band"
    return contents.count > 1 and (_has_volumes(contents) or not bands)


def _check(files: Sequence[File]) -> None:
    first, *others = files
    if not others and len(first.members) < 2:
        raise InputError(
            f"{first.path}: holds one image; give at least two images, or one file of several "
            "frames, pages or bands"
        )
    for file in (file for file in others if _space(file) != _space(first)):
        raise InputError(
            f"{file.path} is {_space(file)} and {first.path} is {_space(first)}; the images of an "
            "ensemble must be of one kind"
        )


def _space(file: File) -> str:
    grid = file.contents.geometry
    if grid.in_world_space:
        return "a 3-D volume in world space"
    return "a 2-D image" if len(grid.shape) == 2 else "a 3-D stack"
