"""Which of the images in some folders belong to one ensemble."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from smmseg.errors import SettingsError
from smmseg.io.records.reports import read_record
from smmseg.io.records.transforms import TransformFile
from smmseg.workflows.paths.finding import find_images
from smmseg.workflows.paths.names import by_number
from smmseg.workflows.register.request import RECORD, RegisterJob

_WILDCARDS = {"*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class Groups:
    """The ensembles among some files and folders.

    Attributes:
        images: Those of each, in the order of their names, by its path from the output folder.
        skipped: The other files, by the reason for skipping them.
    """

    images: dict[Path, list[Path]]
    skipped: dict[str, list[Path]]


def find_groups(job: RegisterJob, by: str, pattern: str | None) -> Groups:
    """Search a job's files and folders for ensembles. Its masks and template are in none.

    Args:
        job: Its images are files, and folders to search with their subfolders.
        by: "file", "folder", or a pattern for the end of a path whose {fields} name the group.
        pattern: A shell pattern that selects among the images.
    """
    expression = None if by in ("file", "folder") else _expression(by)
    found = find_images(job.images, pattern, [str(job.mask)] if job.mask else [])
    outputs_in, template = cache(_outputs_in), os.path.realpath(job.reference or "")
    groups, skipped = defaultdict(list), defaultdict(list, found.skipped)
    for path in sorted(found.images, key=by_number):
        prefix, whole = found.images[path], Path(os.path.normpath(path.absolute()))
        if path.name in outputs_in(path.parent):
            skipped["output of smmseg"].append(path)
        elif os.path.realpath(path) == template:
            skipped["the reference"].append(path)
        elif by == "file":
            groups[prefix].append(path)
        elif expression is None:
            groups[prefix.parent if prefix.parent.name else Path(whole.parent.name)].append(path)
        elif match := expression.search(whole.as_posix()):
            above = prefix.parts[: -1 - by.count("/")]
            groups[Path(*above, "_".join(match.groups()).strip(".") or "_")].append(path)
        else:
            skipped[f"no match for {by}"].append(path)
    return Groups(dict(groups), dict(skipped))


def _expression(pattern: str) -> re.Pattern[str]:
    """Return the regular expression of a pattern. A field that is repeated must be the same."""
    fields: list[str] = []

    def translated(token: str) -> str:
        if not token.startswith("{") or len(token) == 1:
            return _WILDCARDS.get(token, re.escape(token))
        if token in fields:
            return f"(?:\\{fields.index(token) + 1})"
        fields.append(token)
        return "([^/]+)"

    expression = "".join(map(translated, re.findall(r"\{\w+\}|.", pattern, re.DOTALL)))
    if not fields:
        raise SettingsError(
            f"--group-by {pattern}: give folder, file, or a pattern with the part that a group's "
            "names share in braces, as in '{capture}_*.tif'"
        )
    return re.compile(f"/{expression}\\Z")


def _outputs_in(folder: Path) -> set[str]:
    earlier = read_record(folder / RECORD, TransformFile)
    return set(earlier.outputs if earlier else ())
