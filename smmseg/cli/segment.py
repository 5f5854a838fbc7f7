"""`smmseg segment`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smmseg.cli.batches import run_batch
from smmseg.cli.console import counted, listed, progress, say, show, show_table, with_flags
from smmseg.cli.help import GroupedCommand
from smmseg.cli.options import DEFAULT_FOLDER, Jobs, Overwrite, Quiet, option, with_settings
from smmseg.errors import InputError, OutputError
from smmseg.settings import SegmentSettings

if TYPE_CHECKING:
    from smmseg.io.records.reports import Report
    from smmseg.workflows.batch.runner import Batch
    from smmseg.workflows.segment.job import Request


_FILE = "FILE|PATTERN"


class SegmentCommand(GroupedCommand):
    """Refuses `--atlas *.nii.gz`, of whose files the shell makes all but the first INPUTs."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        triples = list(zip(args, args[1:], args[2:], strict=False))
        rest = super().parse_args(ctx, args)
        if ctx.resilient_parsing or len(ctx.params["inputs"]) < 2:
            return rest
        for flag, value, after in triples:
            repeatable = flag in ("--channel", "--priors", "--atlas")
            if repeatable and not after.startswith("-") and Path(value).exists():
                raise InputError(
                    f"{flag} takes one file, so {after} would be segmented as an INPUT; quote "
                    f"wildcards, as in {flag} 'maps/*.nii.gz', or put the INPUTs first"
                )
        return rest


@with_settings(SegmentSettings)
def segment(
    ctx: typer.Context,
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT", help="Images or folders.")],
    *,
    output: Annotated[
        Path,
        option("Output", "A folder or, for one image, the label map's name.", "--output", "-o"),
    ] = Path(DEFAULT_FOLDER),
    probabilities: Annotated[
        bool, option("Output", "Also write each class's probability.", "--probabilities")
    ] = False,
    bias_field: Annotated[
        bool, option("Output", "Also write the bias field and corrected image.", "--bias-field")
    ] = False,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    settings: SegmentSettings,
    channel: Annotated[
        list[str] | None,
        option("Input", "Another contrast of the subject. Repeat for more.", metavar=_FILE),
    ] = None,
    priors: Annotated[
        list[str] | None,
        option("Brains", "A probability map: one for each class, or one with all.", metavar=_FILE),
    ] = None,
    atlas: Annotated[
        list[str] | None,
        option("Brains", "An aligned label map to make priors from. Repeatable.", metavar=_FILE),
    ] = None,
    pattern: Annotated[
        str | None, option("Batches", "Only the images that match, as '*_T1w.*'.", metavar="GLOB")
    ] = None,
    resume: Annotated[
        bool, option("Batches", "Skip what is done with these inputs and settings.", "--resume")
    ] = False,
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None, option("Batches", "Run on this Dask cluster.", metavar="ADDRESS")
    ] = None,
) -> None:
    """Label the pixels of pictures and volumes.

    Labels are 1..K from dark to bright, and 0 where there is no data or no mask.

    \b
    Examples:
      smmseg segment photo.jpg -k 3 --beta 12
      smmseg segment t1.nii.gz --config brain -o tissues.nii.gz
      smmseg segment scans/ --config brain --mask '{stem}_mask.nii.gz' --resume
    """
    from smmseg.workflows.segment.job import Request

    request = Request(
        settings,
        channel or (),
        priors or (),
        atlas or (),
        probabilities,
        bias_field,
        overwrite,
        resume,
    )
    single = len(inputs) == 1 and not inputs[0].is_dir() and not scheduler
    for note in () if quiet else _unused(ctx.params, settings, single):
        say(note)
    if single:
        _run_one(request, inputs[0], output, quiet)
    else:
        run_batch(_batch(request, inputs, pattern, output, quiet), jobs, scheduler, quiet)


def _unused(given: dict[str, Any], settings: SegmentSettings, single: bool) -> Iterator[str]:
    """Yield a note for each option on the command line that has no effect."""
    from smmseg.segmentation.methods import resolved
    from smmseg.workflows.paths.destination import names_a_file

    used = resolved(settings)
    for name in settings.declared():
        asked = given[name] is not None and getattr(settings, name) is not None
        if asked and getattr(used, name) is None:
            yield f"--{name.replace('_', '-')} is ignored: {settings.method} has no use for it."
    if single and given["resume"] and names_a_file(Path(given["output"])):
        yield "--resume is ignored: a file that -o names is always replaced."
    if single and given["pattern"]:
        yield "--pattern is ignored: it selects among the images of a batch."


def _run_one(request: "Request", image: Path, output: Path, quiet: bool) -> None:
    from smmseg.workflows.segment.job import run, single_job

    job = single_job(request, image, output)
    with progress(image.name, quiet) as advance:
        outcome = run(job, advance)
    if quiet:
        return
    report = outcome.report
    for note in report.notes:
        say(with_flags(note))
    if not report.convergence.converged:
        say(f"Stopped unconverged after {report.convergence.iterations} iterations.")
    if report.regions:
        show(f"The labels are {counted(report.regions, 'region')}, merged from these classes:")
    _show_classes(report)
    show(f"{'Kept' if outcome.resumed else 'Wrote'} {listed(outcome.files, most=6)}")


def _show_classes(report: "Report") -> None:
    classes = report.classes
    total = sum(each.pixels for each in classes)
    columns: dict[str, Sequence[object]] = {
        "class": [" ".join(filter(None, [str(c.label), c.name])) for c in classes],
        "pixels": [f"{c.pixels:,}" for c in classes],
        "share": [f"{c.pixels / total:.1%}" for c in classes],
        "ml": [c.millilitres is not None and f"{c.millilitres:.4g}" for c in classes],
        "fitted mean": [listed([f"{value:.4g}" for value in c.mean], most=6) for c in classes],
    }
    filled = {name: cells for name, cells in columns.items() if all(cells)}
    show_table(list(filled), list(zip(*filled.values(), strict=True)))


def _batch(
    request: "Request", inputs: Sequence[Path], pattern: str | None, output: Path, quiet: bool
) -> "Batch":
    from smmseg.workflows.paths.destination import names_a_file
    from smmseg.workflows.paths.finding import find_images
    from smmseg.workflows.segment.batch import segment_batch

    if names_a_file(output):
        raise OutputError(f"{output}: a batch needs a folder after -o, not the name of an image")
    companions = [*request.masks, *request.channels, *request.priors, *request.atlas]
    found = find_images(inputs, pattern, companions)
    for reason, paths in found.skipped.items():
        if not quiet:
            say(f"Skipped {counted(len(paths), 'file')} ({reason}): {listed(paths)}")
    if not found.images:
        raise InputError(f"{listed(inputs)}: no images to segment")
    return segment_batch(request, found.images, output)
