"""Which images a batch holds, and where each one's results go."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from smmseg.io import is_image, source_files, stem
from smmseg.io.formats import dicom
from smmseg.workflows.paths.names import (
    MASK_ROLES,
    OUTPUT_KINDS,
    TRUTH_ROLES,
    companions,
    distinct_stems,
    is_selected,
    roles,
)
from smmseg.workflows.paths.reports import earlier_report


@dataclass(frozen=True)
class Found:
    """The images among some files and folders.

    Attributes:
        images: Each image, with the start of its outputs' paths from the output folder. No two
            are the same, even where case is ignored.
        skipped: The other files, by the reason for skipping them.
    """

    images: dict[Path, Path]
    skipped: dict[str, list[Path]]


def find_images(inputs: Sequence[Path], pattern: str | None, beside: Sequence[str]) -> Found:
    """Search files and folders for images to segment.

    Args:
        inputs: Files, and folders to search with their subfolders.
        pattern: A shell pattern that selects among the images.
        beside: The patterns of masks, channels and priors, whose files are not images here.
    """
    folders, named = _output_folders(inputs), set(inputs)
    reasons = {path: _reason_to_skip(path, path in named, pattern) for path in folders}
    candidates = dict.fromkeys(path for path, reason in reasons.items() if not reason)
    helpers = {
        os.path.realpath(helper)
        for path in candidates
        for each in beside
        for helper in companions(each, path)
        if helper != path.absolute()
    }
    for path in candidates:
        header = source_files(path)[0]
        if os.path.realpath(header) in helpers:
            reasons[path] = "mask, channel or prior of another image"
        elif header != path and header in candidates:
            reasons[path] = "second file of an Analyze pair"

    skipped: dict[str, list[Path]] = {}
    for path, reason in reasons.items():
        if reason:
            skipped.setdefault(reason, []).append(path)
    return Found(_prefixes({p: folders[p] for p in candidates if not reasons[p]}), skipped)


def is_folder_of_images(path: Path) -> bool:
    """Return whether a path is a folder to search, rather than one image."""
    return path.is_dir() and not is_image(path)


def files_under(folder: Path) -> Iterator[Path]:
    """Yield the files in a folder and its subfolders in order, leaving hidden folders out.

    A Zarr store or a DICOM series stands in place of its files.
    """

    def visit(here: Path, above: frozenset[Path]) -> Iterator[Path]:
        for path in sorted(dicom.grouped(here)):
            if not path.is_dir():
                yield path
            elif not path.name.startswith(".") and path.resolve() not in above:
                yield from [path] if is_image(path) else visit(path, above | {path.resolve()})

    return visit(folder, frozenset([folder.resolve()]))


def _output_folders(inputs: Sequence[Path]) -> dict[Path, Path]:
    """Return every file with the subfolder that its results go to."""
    files = _once(path for path in inputs if not is_folder_of_images(path))
    folders = _once(filter(is_folder_of_images, inputs))
    if len({path.name for path in files}) < len(files):
        found = dict(zip(files, _apart([path.parent for path in files]), strict=True))
    else:
        found = dict.fromkeys(files, Path())
    for folder, subfolder in zip(folders, _apart(folders), strict=True):
        found |= {p: subfolder / p.parent.relative_to(folder) for p in files_under(folder)}
    return {path: found[path] for path in _once(found)}


def _once(paths: Iterable[Path]) -> list[Path]:
    """Return the paths without repeats, however they are spelt. Links stay distinct."""
    return list({os.path.normpath(path.absolute()): path for path in paths}.values())


def _apart(folders: Sequence[Path]) -> list[Path]:
    """Return the folders' paths from the deepest folder that holds them all."""
    full = [os.path.normpath(folder.absolute()) for folder in folders]
    common = os.path.commonpath(full) if full else ""
    return [Path(folder).relative_to(common) for folder in full]


def _reason_to_skip(path: Path, named: bool, pattern: str | None) -> str | None:
    if named and not path.exists():
        return None  # A misspelt name is a failure, not a file to skip.
    if not is_image(path) or (path.name.startswith(".") and not named):
        return "not an image"
    name, _, kind = stem(path).rpartition("_")
    if kind in OUTPUT_KINDS:
        report = earlier_report(path.parent / name)
        if report and report.outputs.get(kind) == path.name:
            return "output of smmseg"
    if not named and set(roles(stem(path))) & {*TRUTH_ROLES, *MASK_ROLES}:
        return "label map or mask"
    if pattern and not is_selected(path, pattern):
        return f"no match for {pattern}"
    return None


def _prefixes(folders: dict[Path, Path]) -> dict[Path, Path]:
    """Return each image's output folder and stem."""
    neighbours = defaultdict(list)
    for path, folder in folders.items():
        neighbours[str(folder).casefold()].append(path)
    stems: dict[Path, str] = {}
    for paths in neighbours.values():
        stems |= dict(zip(paths, distinct_stems(paths), strict=True))
    return {path: folder / stems[path] for path, folder in folders.items()}
