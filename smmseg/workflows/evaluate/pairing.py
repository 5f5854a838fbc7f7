"""Which truths belong to which result, in folders laid out as data sets really are."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from smmseg.io import is_image, source_files, stem
from smmseg.io.names import suffix
from smmseg.io.records.reports import Report
from smmseg.workflows.paths.finding import files_under, is_folder_of_images
from smmseg.workflows.paths.names import OUTPUT_KINDS, TRUTH_ROLES, is_selected, roles, subject
from smmseg.workflows.paths.reports import earlier_report

_ANNOTATIONS = (".mat", ".seg")


@dataclass(frozen=True)
class Pairs:
    """Results with their truths, and the files that are left over."""

    truths: dict[Path, list[Path]]
    unpaired_results: list[Path]
    unpaired_truths: list[Path]


@dataclass(frozen=True)
class _Result:
    """A label map, with what its name and report say about the image behind it."""

    path: Path
    image: Path
    subject: str
    folders: frozenset[str]
    gray: bool


def pair(results: Path, truths: Sequence[Path], pattern: str | None = None) -> Pairs:
    """Pair label maps with truths by subject, and by subfolder where a subject occurs twice.

    Args:
        results: A label map, or a folder of them.
        truths: Files and folders.
        pattern: A shell pattern that selects among the truths.
    """
    found = _results(results)
    own = {os.path.realpath(name) for result in found for name in (result.path, result.image)}
    rivals, candidates = defaultdict(list), defaultdict(list)
    for result in found:
        rivals[result.subject].append(result)
    for root in truths:
        for path in _label_files(root):
            wanted = not pattern or is_selected(path, pattern)
            if wanted and _rank(path) is not None and os.path.realpath(path) not in own:
                candidates[subject(stem(path))].append(path)

    chosen = {r.path: _choose(r, rivals[r.subject], candidates[r.subject]) for r in found}
    used = {path for paths in chosen.values() for path in paths}
    for result in found:  # Those drawn in BSDS300's other condition are left out on purpose.
        if chosen[result.path]:
            used |= {p for p in candidates[result.subject] if _other_condition(result, p)}
    return Pairs(
        {result: paths for result, paths in chosen.items() if paths},
        [result for result, paths in chosen.items() if not paths],
        sorted({path for paths in candidates.values() for path in paths} - used),
    )


def image_of(result: Path) -> Path:
    """Return the image behind a label map: as its report says or, without one, as its name does."""
    if report := _report_of(result):
        return Path(report.input)
    return result.with_name(stem(result).removesuffix("_labels") + suffix(result))


def _label_files(root: Path) -> list[Path]:
    """Return the files that may hold labels, an Analyze pair only once."""
    return [
        path
        for path in (files_under(root) if is_folder_of_images(root) else [root])
        if not path.name.startswith(".")
        and (_is_annotation(path) or (is_image(path) and source_files(path)[0] == path))
    ]


def _results(root: Path) -> list[_Result]:
    """Return the label maps that `segment` wrote or, from another tool, all the images."""
    files = [path for path in _label_files(root) if not _is_annotation(path)]
    return [_result(p, root) for p in [p for p in files if stem(p).endswith("_labels")] or files]


def _result(path: Path, root: Path) -> _Result:
    report, image = _report_of(path), image_of(path)
    folders = frozenset(path.relative_to(root).parent.parts)
    gray = bool(report and report.settings.get("gray"))
    return _Result(path, image, subject(stem(image)), folders, gray)


def _report_of(result: Path) -> Report | None:
    return earlier_report(result.parent / stem(result).removesuffix("_labels"))


def _choose(result: _Result, rivals: Sequence[_Result], candidates: Sequence[Path]) -> list[Path]:
    """Return the best of a subject's truths: all its annotators, or one label image."""

    def nearness(other: _Result, truth: Path) -> int:
        return len(other.folders.intersection(truth.parent.parts))

    def merit(truth: Path) -> tuple[object, ...]:
        return _rank(truth), -nearness(result, truth), _other_condition(result, truth)

    elsewhere = [rival for rival in rivals if rival.folders != result.folders]
    merits = {
        truth: merit(truth)
        for truth in candidates
        if all(nearness(result, truth) > nearness(rival, truth) for rival in elsewhere)
    }
    best = [truth for truth in merits if merits[truth] == min(merits.values())]
    return best if len(best) == 1 or all(map(_is_annotation, best)) else []


def _other_condition(result: _Result, truth: Path) -> bool:
    """Return whether a truth in BSDS300's human/{color,gray}/USER/ is of the other picture."""
    return truth.parent.parent.name == ("color" if result.gray else "gray")


def _rank(path: Path) -> tuple[int, int] | None:
    """Return how plainly a name says "truth", lowest first, or None for another kind of file."""
    if _is_annotation(path):
        return 0, 0
    words = roles(stem(path))
    for place, word in enumerate(TRUTH_ROLES, 1):
        if word in words:
            return place, len(words)
    photo = path.suffix.lower() in (".jpg", ".jpeg")
    output = stem(path).rpartition("_")[2] in OUTPUT_KINDS
    return None if words or photo or output else (len(TRUTH_ROLES) + 1, 0)


def _is_annotation(path: Path) -> bool:
    return path.suffix.lower() in _ANNOTATIONS
