"""A batch at a glance: the rows of summary.csv, and the contact sheet index.html."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from importlib.resources import files
from os import fsencode
from pathlib import PurePosixPath
from string import Template
from typing import Self
from urllib.parse import quote

from msgspec import structs

from smmseg.io.records import Report
from smmseg.report.tables import Row, to_csv

CSV_SIGNATURE = "input,status,classes,"
HTML_SIGNATURE = '<!doctype html>\n<meta name="generator" content="smmseg">'


@dataclass(frozen=True)
class Entry:
    """What became of one image.

    Attributes:
        report_path: Where its report belongs, from the output folder.
        file_name: The image's own name.
        report: Its report, without the long lists, or None if it failed.
        resumed: Whether the report is that of an earlier run.
        error: Why it failed.
    """

    report_path: PurePosixPath
    file_name: str
    report: Report | None = None
    resumed: bool = False
    error: str = ""

    @property
    def name(self) -> str:
        """The image's name under the subfolder that its outputs mirror."""
        return str(self.report_path.with_name(self.file_name))

    def reporting(self, report: Report, resumed: bool = False) -> Self:
        """Return the entry of a finished image. It keeps little, since a batch holds them all."""
        kept = structs.replace(
            report,
            classes=[structs.replace(each, scale=()) for each in report.classes],
            convergence=structs.replace(report.convergence, log_likelihoods=()),
        )
        return replace(self, report=kept, resumed=resumed)

    def output(self, kind: str) -> str:
        """Return the path of one of the report's outputs, from the output folder."""
        return str(self.report_path.with_name(self.report.outputs[kind])) if self.report else ""


def summary_csv(entries: Sequence[Entry]) -> str:
    """Return one row for each image, with the size and mean of each class that is a label."""
    return to_csv([_row(entry) for entry in entries])


def contact_sheet(entries: Sequence[Entry]) -> str:
    """Return a static page of the overlays, with the failures on top."""
    page = Template(files("smmseg.report").joinpath("contact_sheet.html").read_text("utf-8"))
    failures = [f"<li>{escape(entry.error)}</li>" for entry in entries if not entry.report]
    cards = [_card(entry, entry.report) for entry in entries if entry.report]
    title = f"{len(cards)} segmented" + (f", {len(failures)} failed" if failures else "")
    return page.substitute(title=title, failures="\n".join(failures), cards="\n".join(cards))


def _row(entry: Entry) -> Row:
    report = entry.report
    row: dict[str, object] = {
        "input": entry.name,
        "status": "ok" if report else "failed",
        "classes": report and len(report.classes),
        "regions": report and report.regions,
        "iterations": report and report.convergence.iterations,
        "converged": report and report.convergence.converged,
        "labels": entry.output("labels"),
        "report": report and str(entry.report_path),
        "notes": report and " ".join(report.notes),
        "error": entry.error,
    }
    for each in report.classes if report and not report.regions else ():
        mean = " ".join(f"{value:.6g}" for value in each.mean)
        cells = {key: getattr(each, key) for key in ("name", "pixels", "millilitres")}
        cells["mean"] = float(mean) if len(each.mean) == 1 else f"({mean})"
        row |= {f"{key}_{each.label}": cell for key, cell in cells.items() if cell is not None}
    return row


def _card(entry: Entry, report: Report) -> str:
    overlay, labels, details = (
        quote(fsencode(path))
        for path in (entry.output("overlay"), entry.output("labels"), entry.report_path)
    )
    facts = [f"{len(report.classes)} classes"]
    if report.regions:
        facts.append(f"{report.regions} regions")
    facts += [
        f"{escape(summary.name)} {summary.millilitres:.0f} ml"
        for summary in report.classes
        if summary.name and summary.millilitres is not None
    ]
    if not report.convergence.converged:
        facts.append("<em>not converged</em>")
    return (
        f'<figure class="axes{len(report.shape)}">'
        f'<a href="{overlay}"><img src="{overlay}" alt="" loading="lazy"></a>'
        f"<figcaption><b>{escape(entry.name)}</b> {' · '.join(facts)} · "
        f'<a href="{labels}">labels</a> · <a href="{details}">report</a></figcaption></figure>'
    )
