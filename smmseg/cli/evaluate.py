"""`smmseg evaluate`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from smmseg.cli.console import counted, listed, progress, say, show, show_table
from smmseg.cli.options import Jobs, option
from smmseg.errors import InputError, SettingsError
from smmseg.report.tables import Row, to_csv

if TYPE_CHECKING:
    from smmseg.report.scores import Scored, Survey

_MOST_DICE = 6  # That of further labels is left to --csv and --json.
_HEADINGS = {"failed": "over 3 px off", "ok": "passed by register"}
_PAIRINGS = {"overlap": "one to one by best overlap", "equal": "by equal numbers"}


def evaluate(
    result: Annotated[
        Path, typer.Argument(metavar="RESULT", help="A label map, a folder, or transforms.json.")
    ],
    truths: Annotated[
        list[Path],
        typer.Argument(
            metavar="TRUTH",
            help="Label maps, .mat and .seg files, folders, true transforms, or landmarks.",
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
      smmseg evaluate smmseg-out/transforms.json landmarks/*.csv
    """
    if as_json and as_csv:
        raise SettingsError("give --json or --csv, not both")
    form = "json" if as_json else "csv" if as_csv else "table"
    if any(path.suffix.lower() in (".json", ".csv") for path in (result, *truths)):
        _evaluate_transforms(result, truths, mask, form)
        return

    from smmseg.io import is_image
    from smmseg.workflows.evaluate.labels import Scoring

    scoring, survey = Scoring(mask, pairing), None
    if any(path.is_dir() and not is_image(path) for path in (result, *truths)):
        with progress("Scoring") as advance:
            survey = scoring.folder(result, truths, pattern, jobs, advance)
        _say_left_out(survey)
    report = survey or scoring.file(result, truths)
    content = {"mask": mask, "pairing": pairing} | report.as_json()
    _show(form, content, report.rows(), _method(report, mask, pairing))
    if survey and survey.failed:
        raise typer.Exit(1)


def _evaluate_transforms(result: Path, truths: Sequence[Path], mask: str | None, form: str) -> None:
    from smmseg.workflows.evaluate.transforms import evaluate_landmarks, evaluate_transforms

    result = result / "transforms.json" if result.is_dir() else result
    first, *others = (path.suffix.lower() for path in (result, *truths))
    if first == ".json" and set(others) == {".csv"}:
        if mask:
            raise SettingsError("--mask does not apply to landmarks")
        scores, lack = evaluate_landmarks(result, list(map(str, truths))), "has no landmarks"
    elif [first, *others] == [".json"] * 2:
        scores = evaluate_transforms(result, truths[0], Path(mask) if mask else None)
        lack = "is in only one of the two files"
    else:
        raise InputError("transforms are scored as one .json file against one other, or landmarks")
    for name in scores.unpaired:
        say(f"Unpaired: {name} {lack}")
    summary = (
        f"Mean err {scores.err:.4f} {scores.unit} from {scores.reference}",
        f"{scores.failed} of {len(scores.images)} failed, being off by over 3 pixels.",
    )
    _show(form, scores.as_json(), [asdict(image) for image in scores.images], summary)


def _say_left_out(survey: "Survey") -> None:
    for message in survey.failed.values():
        say(f"error: {message}")
    for path in survey.unpaired_results:
        say(f"Unpaired: {path} has no truth, or several that fit equally well")
    if unused := survey.unpaired_truths:
        hint = " (--json lists them all)" if len(unused) > 3 else ""
        say(f"Unpaired: {counted(len(unused), 'truth')}: {listed(unused)}{hint}")


def _show(form: str, content: dict[str, object], rows: Sequence[Row], notes: Iterable[str]) -> None:
    if form == "json":
        typer.echo(json.dumps({"format": 1} | content, indent=2))
    elif form == "csv":
        typer.echo(to_csv(rows).encode(errors="backslashreplace"), nl=False)
    else:
        name, *keys = rows[0]
        dice = [key for key in keys if key.startswith("dice_")]
        scores = [key for key in keys if key != "counted" and not key.startswith("dice_")]
        for columns in filter(None, [scores, dice[:_MOST_DICE]]):
            header = [name, *(_HEADINGS.get(key, key) for key in columns)]
            show_table(header, [[_cell(row[key]) for key in (name, *columns)] for row in rows])
            show()
        for line in notes:
            show(line)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4f}" if isinstance(value, float) else "-" if value is None else str(value)


def _method(report: "Scored | Survey", mask: str | None, pairing: str) -> Iterator[str]:
    """Say which pixels were counted, and how labels were paired."""
    where = {None: "every pixel, 0 as a label too", "truth": "the truth's nonzero pixels"}
    yield f"Counted {where.get(mask, f'the pixels in {mask}')} ({report.scores.counted:.1%})."
    legend = " (truth=result):" if report.pairs() else " (see --json)."
    yield f"For Dice, labels were paired {_PAIRINGS[pairing]}{legend}"
    for name, matches in report.pairs():
        pairs = [f"{m.true_label}={m.label}" for m in matches if m.label is not None]
        lone = len(matches) - len(pairs)
        yield f"  {Path(name).name}: {listed(pairs, most=6)}" + (
            f"; {lone} unpaired" if lone else ""
        )
