"""`smmseg segment`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smmseg.cli.batches import run_batch
from smmseg.cli.console import counted, listed, progress, say, show, show_table, with_flags
from smmseg.cli.help import GroupedCommand
from smmseg.cli.options import (
    DEFAULT_FOLDER,
    Jobs,
    Overwrite,
    Quiet,
    Resume,
    Scheduler,
    option,
    with_settings,
)
from smmseg.errors import InputError, OutputError, SettingsError
from smmseg.settings import SegmentSettings

if TYPE_CHECKING:
    from smmseg.io.records.reports import Measured, Report
    from smmseg.workflows.segment.job import Outcome
    from smmseg.workflows.segment.request import Job, Request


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
    fractions: Annotated[
        bool, option("Output", "Also write each class's share of each pixel.", "--fractions")
    ] = False,
    bias_field: Annotated[
        bool, option("Output", "Also write the shading and the corrected image.", "--bias-field")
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
    same_classes: Annotated[
        bool, option("Batches", "Fit one set of classes to all the images.", "--same-classes")
    ] = False,
    classes_from: Annotated[
        Path | None, option("Batches", "Use the classes of an earlier report.", metavar="REPORT")
    ] = None,
    pattern: Annotated[
        str | None, option("Batches", "Only the images that match, as '*_T1w.*'.", metavar="GLOB")
    ] = None,
    resume: Resume = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Label the pixels of pictures and volumes.

    Labels are 1..K from dark to bright, and 0 where there is no data or no mask. The exit code is 1
    if a result cannot be what was asked for.

    \b
    Examples:
      smmseg segment photo.jpg -k 3 --beta 12
      smmseg segment t1.nii.gz --config brain -o tissues.nii.gz
      smmseg segment scans/ --config brain --mask '{stem}_mask.nii.gz' --resume
    """
    from smmseg.io.records.mixtures import read_mixture
    from smmseg.workflows.paths.finding import is_folder_of_images
    from smmseg.workflows.segment.request import Request, single_job

    if same_classes and (classes_from or priors or atlas):
        raise SettingsError(
            "--same-classes fits the classes, so it takes no report, priors or atlas"
        )
    request = Request(
        settings=settings,
        channels=channel or (),
        priors=priors or (),
        atlas=atlas or (),
        mixture=read_mixture(classes_from) if classes_from else None,
        probabilities=probabilities,
        fractions=fractions,
        bias_field=bias_field,
        overwrite=overwrite,
        resume=resume,
    )
    single = len(inputs) == 1 and not is_folder_of_images(inputs[0])
    single = single and not (scheduler and not _is_large(request, inputs[0]))
    for note in () if quiet else _unused(ctx.params, request, single):
        say(note)
    if single:
        if same_classes:
            job = single_job(request, inputs[0], output)
            request = _with_shared_classes([job], 1, scheduler, quiet)
        _run_one(request, inputs[0], output, scheduler, quiet)
        return

    from smmseg.workflows.segment.batch import segment_batch

    images = _images(request, inputs, pattern, output, quiet)
    if same_classes:
        segment_batch(request, images, output).check()
        each = [request.job(image.absolute(), output / prefix) for image, prefix in images.items()]
        request = _with_shared_classes(each, jobs, scheduler, quiet)
    run_batch(segment_batch(request, images, output), jobs, scheduler, quiet)


def _with_shared_classes(
    jobs: Sequence["Job"], workers: int | None, scheduler: str | None, quiet: bool
) -> "Request":
    from smmseg.workflows.segment.shared import shared_classes

    with progress("Fitting the classes", quiet) as advance:
        return replace(jobs[0].request, mixture=shared_classes(jobs, advance, workers, scheduler))


def _is_large(request: "Request", image: Path) -> bool:
    """Return whether an image goes block by block, so that a cluster can share it."""
    from smmseg.workflows.segment.inputs import Inputs

    return bool(Inputs.of(request.job(image, image)).in_blocks())


def _unused(given: dict[str, Any], request: "Request", single: bool) -> Iterator[str]:
    """Yield a note for each option on the command line that has no effect."""
    from smmseg.workflows.paths.destination import names_a_file

    used = request.order.used
    for name in used.declared():
        flag, asked = f"--{name.replace('_', '-')}", getattr(request.settings, name)
        if given[name] is None or asked is None:
            continue
        if getattr(used, name) is None:
            yield f"{flag} is ignored: {used.method} has no use for it."
        elif request.mixture and (name == "means" or asked != getattr(used, name)):
            yield f"{flag} is ignored: the report of --classes-from decides it."
    if single and given["resume"] and names_a_file(Path(given["output"])):
        yield "--resume is ignored: a file that -o names is always replaced."
    if single and given["pattern"]:
        yield "--pattern is ignored: it selects among the images of a batch."


def _run_one(
    request: "Request", image: Path, output: Path, scheduler: str | None, quiet: bool
) -> None:
    from smmseg.workflows.segment.job import run
    from smmseg.workflows.segment.request import single_job

    job = single_job(request, image, output)
    with progress(image.name, quiet) as advance:
        outcome = run(job, advance, scheduler)
    if not quiet:
        _show_outcome(outcome)
    for problem in outcome.report.problems:
        say(f"error: {image}: {with_flags(problem)}")
    if outcome.report.problems:
        raise typer.Exit(1)


def _show_outcome(outcome: "Outcome") -> None:
    report = outcome.report
    for note in report.notes:
        say(with_flags(note))
    if not report.convergence.converged:
        say(f"Stopped unconverged after {report.convergence.iterations} iterations.")
    if report.regions:
        show(f"The labels are {counted(report.regions, 'region')}, merged from these classes:")
    _show_classes(report)
    if report.measured:
        show(f"Measured: {', '.join(_measurements(report.measured))}.")
    show(f"{'Kept' if outcome.resumed else 'Wrote'} {listed(outcome.files, most=6)}")


def _measurements(measured: "Measured") -> Iterator[str]:
    widths = " x ".join(dict.fromkeys(f"{width:.1f}" for width in measured.blur))
    yield f"blur {widths} px" if any(measured.blur) else "sharp edges"
    yield "shading {:.2f} to {:.2f}".format(*measured.shading) if measured.shading else "no shading"
    yield "spread grows with the signal" if measured.noise_knee else "even spread"


def _show_classes(report: "Report") -> None:
    classes = report.classes
    total = sum(each.pixels for each in classes)
    columns: dict[str, Sequence[object]] = {
        "class": [" ".join(filter(None, [str(c.label), c.name])) for c in classes],
        "pixels": [f"{c.pixels:,}" for c in classes],
        "in fractions": [
            c.fractional_pixels is not None and f"{c.fractional_pixels:,.0f}" for c in classes
        ],
        "share": [f"{c.pixels / total:.1%}" for c in classes],
        "ml": [c.millilitres is not None and f"{c.millilitres:.4g}" for c in classes],
        "fitted mean": [listed([f"{value:.4g}" for value in c.mean], most=6) for c in classes],
    }
    filled = {name: cells for name, cells in columns.items() if all(cells)}
    show_table(list(filled), list(zip(*filled.values(), strict=True)))


def _images(
    request: "Request", inputs: Sequence[Path], pattern: str | None, output: Path, quiet: bool
) -> dict[Path, Path]:
    from smmseg.workflows.paths.destination import names_a_file
    from smmseg.workflows.paths.finding import find_images

    if names_a_file(output):
        raise OutputError(f"{output}: a batch needs a folder after -o, not the name of an image")
    companions = [*request.masks, *request.channels, *request.priors, *request.atlas]
    found = find_images(inputs, pattern, companions)
    for reason, paths in found.skipped.items():
        if not quiet:
            say(f"Skipped {counted(len(paths), 'file')} ({reason}): {listed(paths)}")
    if not found.images:
        raise InputError(f"{listed(inputs)}: no images to segment")
    return found.images
