"""Segmentations as the jobs of a batch."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from smmseg.io import source_files, stem
from smmseg.io.records.reports import Report, read_record
from smmseg.report.summary import Entry
from smmseg.workflows.batch.runner import Batch
from smmseg.workflows.paths.destination import identity
from smmseg.workflows.paths.names import OUTPUT_KINDS, report_path
from smmseg.workflows.segment.job import run
from smmseg.workflows.segment.request import Job, Request

COLUMNS = "classes", "regions", "iterations", "converged", "labels", "report"


@dataclass(frozen=True)
class SegmentTask:
    """One image of a batch.

    Attributes:
        job: Its files, with absolute paths: a cluster's workers start in other folders.
        image: Its path as the user gave it.
        record: The path of its report from the output folder.
    """

    job: Job
    image: Path
    record: PurePosixPath

    def run(self) -> Entry:
        outcome = run(self.job)
        return replace(_entry(self.record, outcome.report), resumed=outcome.resumed)

    def failed(self, message: str) -> Entry:
        cause = message.removeprefix(f"{self.job.image}: ")
        return Entry(str(self.record.with_name(self.image.name)), error=f"{self.image}: {cause}")


def segment_batch(request: Request, images: Mapping[Path, Path], folder: Path) -> Batch:
    """Return the batch for images, each with the start of its outputs' paths from `folder`."""
    by_stem, tasks = defaultdict(list), {}
    for image in images:
        by_stem[stem(image)].append(image.absolute())
    for image, prefix in images.items():
        job = request.job(image.absolute(), folder.absolute() / prefix)
        spared = [path for kind in OUTPUT_KINDS for path in by_stem[f"{prefix.name}_{kind}"]]
        record = PurePosixPath(report_path(prefix).as_posix())
        tasks[str(record)] = SegmentTask(replace(job, spared=spared), image, record)

    def recall(name: str) -> Entry | None:
        report, task = read_record(folder / name, Report), tasks.get(name)
        if not report or "overlay" not in report.outputs:
            return None
        if task and report.sources == identity(source_files(task.image)[:1]):
            return None
        return _entry(PurePosixPath(name), report)

    return Batch([*tasks.values()], folder, "segmented", COLUMNS, recall, request.overwrite)


def _entry(record: PurePosixPath, report: Report) -> Entry:
    """Describe a report, with the size and mean of each class that is a label."""
    labels, overlay = (str(record.with_name(report.outputs[k])) for k in ("labels", "overlay"))
    ending = report.convergence
    leading = len(report.classes), report.regions, ending.iterations, ending.converged
    cells: dict[str, object] = dict(zip(COLUMNS, (*leading, labels, str(record)), strict=True))
    facts = [f"{len(report.classes)} classes"] + [f"{report.regions} regions"] * bool(
        report.regions
    )
    for each in report.classes:
        if each.name and each.millilitres is not None:
            facts.append(f"{each.name} {each.millilitres:.0f} ml")
        if not report.regions:
            mean = " ".join(f"{value:.6g}" for value in each.mean)
            own = {
                key: getattr(each, key)
                for key in ("name", "pixels", "fractional_pixels", "millilitres")
            }
            own["mean"] = float(mean) if len(each.mean) == 1 else f"({mean})"
            cells |= {f"{key}_{each.label}": cell for key, cell in own.items() if cell is not None}
    name = str(record.with_name(Path(report.input).name))
    return Entry(
        name,
        error="; ".join(f"{name}: {problem}" for problem in report.problems),
        notes=report.notes,
        cells=cells,
        picture=overlay,
        axes=len(report.shape),
        facts=facts,
        warnings=[] if ending.converged else ["not converged"],
        links={"labels": labels, "report": str(record)},
    )
