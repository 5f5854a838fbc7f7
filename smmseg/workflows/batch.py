"""Many segmentations, with a summary and a contact sheet of them all."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from smmseg.errors import OutputError
from smmseg.io import source_files, stem
from smmseg.io.atomic import check_writable, write_text
from smmseg.io.records import Report, read_record
from smmseg.report import summary
from smmseg.report.summary import Entry
from smmseg.report.tables import column
from smmseg.workflows.destination import identity
from smmseg.workflows.executors import run_all
from smmseg.workflows.failure import explain
from smmseg.workflows.names import OUTPUT_KINDS, report_path
from smmseg.workflows.segment import Job, Request, run

SUMMARY, CONTACT_SHEET = "summary.csv", "index.html"


@dataclass(frozen=True)
class Batch:
    """Images to segment in the same way, into one folder.

    Attributes:
        request: What is asked for each image.
        images: Each image, with the start of its outputs' paths from `folder`.
        folder: The output folder.
    """

    request: Request
    images: Mapping[Path, Path]
    folder: Path

    def run(self, workers: int | None = None, scheduler: str | None = None) -> Iterator[Entry]:
        """Yield an entry as each image is finished or fails, and then write the summaries."""
        self._check()
        jobs, places, entries = self._jobs(), list(self.images.items()), []
        for index, outcome in run_all(run, jobs, workers=workers, scheduler=scheduler):
            image, prefix = places[index]
            entry = Entry(PurePosixPath(report_path(prefix).as_posix()), image.name)
            if isinstance(outcome, BaseException):
                entry = replace(entry, error=_blamed(image, explain(outcome)))
            else:
                entry = entry.reporting(outcome.report, outcome.resumed)
            entries.append(entry)
            yield entry
        self._summarise(entries)

    def _check(self) -> None:
        check_writable(self.folder)
        signatures = {SUMMARY: summary.CSV_SIGNATURE, CONTACT_SHEET: summary.HTML_SIGNATURE}
        for name, signature in signatures.items():
            path = self.folder / name
            if not self.request.overwrite and not (_text(path) or signature).startswith(signature):
                raise OutputError(
                    f"{path}: already there, and not from smmseg; "
                    "choose another folder with -o, or replace it with --overwrite"
                )

    def _jobs(self) -> list[Job]:
        """Return the jobs, with absolute paths: a cluster's workers start in other folders."""
        by_stem, jobs = defaultdict(list), []
        for image in self.images:
            by_stem[stem(image)].append(image.absolute())
        for image, prefix in self.images.items():
            job = self.request.job(image.absolute(), self.folder.absolute() / prefix)
            spared = [path for kind in OUTPUT_KINDS for path in by_stem[f"{prefix.name}_{kind}"]]
            jobs.append(replace(job, spared=spared))
        return jobs

    def _summarise(self, entries: Sequence[Entry]) -> None:
        """Write the summaries, keeping the images of earlier batches into this folder."""
        own = {report_path(prefix): image for image, prefix in self.images.items()}
        kept = []
        for name in set(column(_text(self.folder / SUMMARY), "report")):
            report, image = read_record(self.folder / name, Report), own.get(Path(name))
            if report and (not image or report.sources != identity(source_files(image)[:1])):
                kept.append(Entry(PurePosixPath(name), Path(report.input).name).reporting(report))
        entries = sorted([*kept, *entries], key=lambda entry: entry.name)
        write_text(self.folder / SUMMARY, summary.summary_csv(entries))
        write_text(self.folder / CONTACT_SHEET, summary.contact_sheet(entries))


def _blamed(image: Path, message: str) -> str:
    """Return a message that starts with the image as the user named it."""
    cause = message.removeprefix(f"{image.absolute()}: ")
    return f"{image}: {cause}"


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.exists() else ""
