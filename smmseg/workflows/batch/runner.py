"""Run many jobs of one kind into one folder, with a summary and a contact sheet of them all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import methodcaller
from pathlib import Path
from typing import Protocol

from smmseg.errors import OutputError
from smmseg.io.atomic import check_writable, write_text
from smmseg.report import summary
from smmseg.report.summary import Entry
from smmseg.report.tables import column
from smmseg.workflows.batch.executors import run_all
from smmseg.workflows.failure import explain

SUMMARY, CONTACT_SHEET = "summary.csv", "index.html"


class Task(Protocol):
    """One job of a batch. It is sent to another process, which may start in another folder."""

    def run(self) -> Entry:
        """Do the job, write its outputs, and describe them."""

    def failed(self, message: str) -> Entry:
        """Describe a job that `run` could not finish."""


@dataclass(frozen=True)
class Batch:
    """Jobs of one kind.

    Attributes:
        tasks: The jobs.
        folder: The output folder.
        verb: What they do, as in "3 segmented".
        columns: The columns of summary.csv that come first. One is "report", a job's record.
        recall: Given a record that an earlier summary lists, returns its entry, or None if it is
            gone or one of `tasks` takes its place.
        overwrite: Whether to replace summaries that smmseg did not write.
    """

    tasks: Sequence[Task]
    folder: Path
    verb: str
    columns: Sequence[str]
    recall: Callable[[str], Entry | None]
    overwrite: bool = False

    def run(self, workers: int | None = None, scheduler: str | None = None) -> Iterator[Entry]:
        """Yield an entry as each job is finished or fails, and then write the summaries."""
        self.check()
        entries: list[Entry] = []
        outcomes = run_all(methodcaller("run"), self.tasks, workers=workers, scheduler=scheduler)
        for index, outcome in outcomes:
            if isinstance(outcome, BaseException):
                outcome = self.tasks[index].failed(explain(outcome))
            entries.append(outcome)
            yield outcome
        self._summarise(entries)

    def check(self) -> None:
        """Refuse a folder that cannot be written, or that holds someone else's summaries."""
        check_writable(self.folder)
        signatures = {
            SUMMARY: summary.CSV_SIGNATURE + self.columns[0],
            CONTACT_SHEET: summary.HTML_SIGNATURE,
        }
        for name, signature in signatures.items():
            path = self.folder / name
            if not self.overwrite and not (_text(path) or signature).startswith(signature):
                raise OutputError(
                    f"{path}: already there, and not from smmseg; "
                    "choose another folder with -o, or replace it with --overwrite"
                )

    def _summarise(self, entries: Sequence[Entry]) -> None:
        """Write the summaries, keeping the jobs of earlier batches into this folder."""
        earlier = map(self.recall, set(column(_text(self.folder / SUMMARY), "report")))
        entries = sorted([*filter(None, earlier), *entries], key=lambda entry: entry.name)
        write_text(self.folder / SUMMARY, summary.summary_csv(entries, self.columns))
        write_text(self.folder / CONTACT_SHEET, summary.contact_sheet(entries, self.verb))


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.exists() else ""
