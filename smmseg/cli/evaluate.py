"""`smmseg evaluate`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from smmseg.cli.console import counted, listed, progress, say, show, show_table
from smmseg.cli.options import Jobs, option
from smmseg.errors import SettingsError
from smmseg.report.tables import Row, to_csv

if TYPE_CHECKING:
    from smmseg.report.scores import Scored, Survey

_MOST_COLUMNS = 12  # Dice of further labels is left to --csv and --json.
_PAIRINGS = {"overlap": "one to one by best overlap", "equal": "by equal numbers"}


def evaluate(
    result: Annotated[
        Path, typer.Argument(metavar="RESULT", help="A label map, a folder, or transforms.json.")
    ],
    truths: Annotated[
        list[Path],
        typer.Argument(
            metavar="TRUTH", help="Label maps, .mat and .seg files, folders, or true transforms."
        ),
    ],
    mask: Annotated[
        str | None,
        option("Scores", "Count only its nonzero pixels.", metavar="FILE|PATTERN|truth"),
    ] = None,
    pairing: Annotated[
        Literal["overlap", "equal"],
        option("Scores", "Pair labels for Dice by best overlap, or by equal numbers."),
    ] = "overlap",
    as_json: Annotated[bool, option("Output", "Print one JSON object.", "--json")] = False,
    as_csv: Annotated[bool, option("Output", "Print the table as CSV.", "--csv")] = False,
    pattern: Annotated[
        str | None, option("Batches", "Only the truths that match, as '*_fill_*'.", metavar="GLOB")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Score label maps or transforms against the truth.

    \b
    Examples:
      smmseg evaluate smmseg-out/t1_labels.nii.gz t1_seg.nii.gz --mask truth
      smmseg evaluate smmseg-out/ BSDS500/data/groundTruth/val --csv > scores.csv
      smmseg evaluate smmseg-out/transforms.json truth.json --json
    """
    if as_json and as_csv:
        raise SettingsError("give --json or --csv, not both")
    from smmseg.workflows.evaluate import Scoring

    scoring, found = Scoring(mask, pairing), None
    if any(path.is_dir() for path in (result, *truths)):
        with progress("Scoring") as advance:
            found = scoring.folder(result, truths, pattern, jobs, advance)
        _say_left_out(found)
    report = found or scoring.file(result, truths)

    if as_json:
        _show_json({"mask": mask, "pairing": pairing} | report.as_json())
    elif as_csv:
        typer.echo(to_csv(report.rows()).encode(errors="backslashreplace"), nl=False)
    else:
        _show_scores(report, mask, pairing)
    if found and found.failed:
        raise typer.Exit(1)


def _say_left_out(survey: "Survey") -> None:
    for message in survey.failed.values():
        say(f"error: {message}")
    for path in survey.unpaired_results:
        say(f"Unpaired: {path} has no truth, or several that fit equally well")
    if unused := survey.unpaired_truths:
        hint = " (--json lists them all)" if len(unused) > 10 else ""
        say(f"Unpaired: {counted(len(unused), 'truth')}: {listed(unused, most=10)}{hint}")


def _show_json(content: dict[str, object]) -> None:
    typer.echo(json.dumps({"format": 1} | content, indent=2))


def _show_rows(rows: Sequence[Row]) -> None:
    header = list(rows[0])[:_MOST_COLUMNS]
    cells = ([row[key] for key in header] for row in rows)
    show_table(header, [[f"{c:.4f}" if isinstance(c, float) else c for c in row] for row in cells])


def _show_scores(report: "Scored | Survey", mask: str | None, pairing: str) -> None:
    _show_rows(report.rows())
    show()
    where = {None: "every pixel, 0 as a label too", "truth": "the truth's nonzero pixels"}
    show(f"Counted {where.get(mask, f'the pixels in {mask}')} ({report.scores.counted:.1%}).")
    legend = " (truth=result):" if report.pairs() else "; --json shows the pairs."
    show(f"For Dice, labels were paired {_PAIRINGS[pairing]}{legend}")
    for name, matches in report.pairs():
        pairs = [f"{m.true_label}={m.label}" for m in matches if m.label is not None]
        lone = len(matches) - len(pairs)
        show(f"  {name}: {listed(pairs, most=12)}" + (f"; {lone} unpaired" if lone else ""))
