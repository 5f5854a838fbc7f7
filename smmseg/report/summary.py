"""A batch at a glance: the rows of summary.csv, and the contact sheet index.html."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from os import fsencode
from string import Template
from urllib.parse import quote

from smmseg.report.tables import Row, to_csv

CSV_SIGNATURE = "input,status,"
HTML_SIGNATURE = '<!doctype html>\n<meta name="generator" content="smmseg">'


@dataclass(frozen=True)
class Entry:
    """What became of one job. It keeps little, since a batch holds them all.

    Paths start from the output folder.

    Attributes:
        name: Its input, under the subfolder that its outputs mirror.
        error: Why it failed, or why its result is not what was asked for.
        resumed: Whether its outputs are those of an earlier run.
        notes: Decisions that were made for the user.
        cells: Its own columns of summary.csv.
        picture: The path of its picture on the contact sheet, if it wrote one.
        axes: How many its grid has, which sets the width of that picture.
        facts: Phrases for the caption.
        warnings: Phrases for the caption that stand out.
        links: The paths that the caption links to, by their words.
    """

    name: str
    error: str = ""
    resumed: bool = False
    notes: Sequence[str] = ()
    cells: Row = field(default_factory=dict)
    picture: str = ""
    axes: int = 2
    facts: Sequence[str] = ()
    warnings: Sequence[str] = ()
    links: Mapping[str, str] = field(default_factory=dict)


def summary_csv(entries: Sequence[Entry], columns: Sequence[str]) -> str:
    """Return one row for each job: these columns, its notes and error, and its other cells."""
    return to_csv(
        [
            {"input": entry.name, "status": "failed" if entry.error else "ok"}
            | dict.fromkeys(columns)
            | {"notes": " ".join(entry.notes), "error": entry.error, **entry.cells}
            for entry in entries
        ]
    )


def contact_sheet(entries: Sequence[Entry], verb: str) -> str:
    """Return a static page of the pictures, with the failures on top."""
    page = Template(files("smmseg.report").joinpath("contact_sheet.html").read_text("utf-8"))
    failures = [f"<li>{escape(entry.error)}</li>" for entry in entries if entry.error]
    cards = [_card(entry) for entry in sorted(entries, key=lambda e: not e.error) if entry.picture]
    title = f"{len(entries) - len(failures)} {verb}" + f", {len(failures)} failed" * bool(failures)
    return page.substitute(title=title, failures="\n".join(failures), cards="\n".join(cards))


def _card(entry: Entry) -> str:
    picture = quote(fsencode(entry.picture))
    caption = [
        *map(escape, entry.facts),
        *(f"<em>{escape(warning)}</em>" for warning in entry.warnings),
        *(f'<a href="{quote(fsencode(path))}">{words}</a>' for words, path in entry.links.items()),
    ]
    return (
        f'<figure class="axes{entry.axes}">'
        f'<a href="{picture}"><img src="{picture}" alt="" loading="lazy"></a>'
        f"<figcaption><b>{escape(entry.name)}</b> {' · '.join(caption)}</figcaption></figure>"
    )
