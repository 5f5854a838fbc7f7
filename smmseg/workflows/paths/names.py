"""What file names say: whose scan a file is, what it holds, and which files go with it."""

import glob
import re
from collections import Counter
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from itertools import chain, count
from pathlib import Path

from smmseg.errors import SettingsError
from smmseg.io import source_files, stem

OUTPUT_KINDS = ("labels", "overlay", "probabilities", "fractions", "bias", "corrected")
TRUTH_ROLES = ("segtri", "seg", "truth", "gt", "labels")  # The first is preferred as a truth.
MASK_ROLES = ("mask", "brainmask")
_IBSR_ROLES = ("ana", "strip", "fill")
_ENDING = re.compile(f"(?:_(?:{'|'.join(TRUTH_ROLES + MASK_ROLES + _IBSR_ROLES)}))*$", re.I)


def report_path(prefix: Path) -> Path:
    """Return the report of the segmentation whose outputs are named `<prefix>_<kind>`."""
    return Path(f"{prefix}_report.json")


def distinct_stems(paths: Sequence[Path]) -> list[str]:
    """Return a stem for each file's outputs in one folder. No two are alike, even without case.

    Where stems clash, the suffix is added, or else the folder, or else a number.
    """
    spellings = [_spellings(path) for path in paths]
    uses = Counter((kind, n.casefold()) for names in spellings for kind, n in enumerate(names))
    stems, taken = [], set()
    for names in spellings:
        name = next((n for kind, n in enumerate(names) if uses[kind, n.casefold()] == 1), names[0])
        numbered = chain([name], (f"{name}_{number}" for number in count(2)))
        stems.append(next(each for each in numbered if each.casefold() not in taken))
        taken.add(stems[-1].casefold())
    return stems


def _spellings(path: Path) -> tuple[str, str, str]:
    name = stem(path)
    ending = path.name.removeprefix(name).replace(".", "_")
    return name, name + ending, f"{path.absolute().parent.name}_{name}"


def subject(name: str) -> str:
    """Return a stem without the words for what the file holds: IBSR_01 for IBSR_01_segTRI_ana."""
    return _ENDING.sub("", name) or name


def roles(name: str) -> list[str]:
    """Return the words that `subject` drops, in lower case."""
    return name.removeprefix(subject(name)).lower().split("_")[1:]


def is_selected(path: Path, pattern: str) -> bool:
    """Return whether a shell pattern matches the file's name, or the end of its path."""
    return fnmatchcase(path.absolute().as_posix(), f"*/{pattern}") and (
        "/" in pattern or fnmatchcase(path.name, pattern)
    )


def companion(pattern: str, image: Path) -> Path:
    """Return the absolute path of the mask, channel or prior that a pattern gives an image.

    A pattern may hold {stem}, {base}, {subject} and {dir}. It is looked for beside the image,
    and then from the working folder. A name without them is an ordinary path.
    """
    if "{" not in pattern or Path(pattern).exists():
        return Path(pattern).absolute()
    filled = Path(_filled(pattern, image, str))
    beside = image.absolute().parent / filled
    return filled.absolute() if filled.exists() and not beside.exists() else beside


def companions(pattern: str, image: Path) -> list[Path]:
    """Return the `companion` or, for wildcards, every other image that matches, in order."""
    literal = companion(pattern, image)
    if literal.exists() or glob.escape(pattern) == pattern:
        return [literal]
    wildcards, own = _filled(pattern, image, glob.escape), source_files(image.absolute())
    for folder in [image.absolute().parent] * ("{" in pattern) + [Path.cwd()]:
        names = glob.glob(wildcards, root_dir=folder)  # noqa: PTH207 (it may be absolute)
        if found := {source_files(folder / name)[0] for name in names} - set(own):
            return sorted(found, key=by_number)
    return [literal]


def by_number(path: Path) -> str:
    """Return a key that sorts p2 before p10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _filled(pattern: str, image: Path, quoted: Callable[[str], str]) -> str:
    folder, name = image.absolute().parent, stem(image)
    base = name.rpartition("_")[0] or name
    fields = {"stem": name, "base": base, "subject": subject(name), "dir": str(folder)}

    def value(field: re.Match[str]) -> str:
        if field[1] not in fields:
            known = ", ".join(f"{{{key}}}" for key in fields)
            raise SettingsError(f"{pattern}: unknown field {field[0]}; a pattern may hold {known}")
        return quoted(fields[field[1]])

    return re.sub(r"\{(\w*)\}", value, pattern)
