"""`smmseg register`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from smmseg.cli.batches import run_batch
from smmseg.cli.console import counted, listed, progress, say, show, show_table, with_flags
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
from smmseg.settings import RegisterSettings

if TYPE_CHECKING:
    from smmseg.io.records.transforms import Entry
    from smmseg.workflows.batch.runner import Batch
    from smmseg.workflows.register.outputs.outcome import Outcome
    from smmseg.workflows.register.request import RegisterJob

LONGEST_TABLE, EXTREMES = 20, 5  # Of more images, so many of the furthest and of the failed show.

Interpolation = Annotated[
    Literal["nearest", "linear", "cubic"] | None,
    option("Output", "How to take pixels; by default linear. Cubic is sharper."),
]
Fill = Annotated[
    float | None,
    option("Output", "The value where an image does not reach; by default missing.", metavar="X"),
]


@with_settings(RegisterSettings)
def register(
    images: Annotated[
        list[Path],
        typer.Argument(metavar="IMAGE", help="Two or more, or one file of frames, pages or bands."),
    ],
    *,
    reference: Annotated[
        str | None,
        option("Input", "The image to align to; by default the first.", metavar="IMAGE|N|mean"),
    ] = None,
    mask: Annotated[
        Path | None, option("Input", "Fit only its nonzero part of the reference.", metavar="FILE")
    ] = None,
    initial: Annotated[
        Path | None, option("Input", "Start from the matrices in this JSON file.", metavar="FILE")
    ] = None,
    landmarks: Annotated[
        list[str] | None,
        option(
            "Input",
            "Start from matched points: a CSV file for each image, or '{stem}.csv'.",
            metavar="FILE|PATTERN",
        ),
    ] = None,
    ignore_map: Annotated[
        bool, option("Input", "Search, wherever georeferencing puts the images.", "--ignore-map")
    ] = False,
    output: Annotated[
        Path,
        option("Output", "A folder or, for one file, its aligned copy's name.", "--output", "-o"),
    ] = Path(DEFAULT_FOLDER),
    transforms_only: Annotated[
        bool, option("Output", "Write transforms.json, and no images.", "--transforms-only")
    ] = False,
    position_only: Annotated[
        bool,
        option("Output", "Correct each file's position, and keep its pixels.", "--position-only"),
    ] = False,
    merge: Annotated[
        Literal["bands", "rgb"] | None, option("Output", "Write the images as one file.")
    ] = None,
    crop: Annotated[bool, option("Output", "Cut to the common overlap.", "--crop")] = False,
    interpolation: Interpolation = None,
    fill: Fill = None,
    scatter: Annotated[
        bool, option("Output", "Also plot the joint intensities, before and after.", "--scatter")
    ] = False,
    jacobian: Annotated[
        bool, option("Output", "Also map each image's change of area or volume.", "--jacobian")
    ] = False,
    itk: Annotated[bool, option("Output", "Also write ITK transform files.", "--itk")] = False,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    group_by: Annotated[
        str | None,
        option(
            "Batches",
            "Register many ensembles, such as those of '{capture}_*.tif'.",
            metavar="folder|file|PATTERN",
        ),
    ] = None,
    pattern: Annotated[
        str | None, option("Batches", "Only the images that match, as '*_T?w.*'.", metavar="GLOB")
    ] = None,
    resume: Resume = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    settings: RegisterSettings,
) -> None:
    """Align an ensemble of images, all at once.

    The exit code is 1 if an image did not register. Everything is still written.

    \b
    Examples:
      smmseg register red.tif green.tif blue.tif --merge rgb
      smmseg register t1.nii.gz t2.nii.gz flair.nii.gz -o aligned
      smmseg register timelapse.tif --reference mean --crop
      smmseg register flight/ --group-by '{capture}_*.tif' --merge bands
    """
    from smmseg.workflows.register.request import RegisterJob

    job = RegisterJob(
        images=images,
        output=output,
        settings=settings,
        reference=reference,
        mask=mask,
        initial=initial,
        landmarks=landmarks or (),
        ignore_map=ignore_map,
        transforms_only=transforms_only,
        position_only=position_only,
        merge=merge,
        crop=crop,
        interpolation=interpolation or "linear",
        fill=fill,
        scatter=scatter,
        jacobian=jacobian,
        itk=itk,
        overwrite=overwrite,
    )
    if group_by:
        run_batch(_batch(job, group_by, pattern, resume, quiet), jobs, scheduler, quiet)
    elif pattern or resume or scheduler:
        raise SettingsError("--pattern, --resume and --scheduler are for batches; add --group-by")
    else:
        _register_one(job, quiet)


def _batch(job: "RegisterJob", by: str, pattern: str | None, resume: bool, quiet: bool) -> "Batch":
    from smmseg.workflows.register.batch import register_batch
    from smmseg.workflows.register.inputs.groups import find_groups

    if not job.record:
        raise OutputError(f"{job.output}: a batch writes many files; give -o a folder")
    groups = find_groups(job, by, pattern)
    for reason, paths in () if quiet else groups.skipped.items():
        say(f"Skipped {counted(len(paths), 'file')} ({reason}): {listed(paths)}")
    if not groups.images:
        raise InputError(f"{listed(job.images)}: no images to register")
    return register_batch(job, groups.images, resume)


def _register_one(job: "RegisterJob", quiet: bool) -> None:
    from smmseg.workflows.register.job import register_files

    with progress("Registering", quiet) as advance:
        outcome = register_files(job, advance)
    found = outcome.record
    if not quiet:
        _show_motions(outcome)
        good = sum(bool(entry.ok) for entry in found.images)
        show(f"{good} of {len(found.images)} registered with the {found.model} model.")
        if job.record:
            show(f"Wrote in {job.output}:")
            for line in (job.record.name, *_kinds(found.outputs)):
                show(f"  {line}")
        else:
            show(f"Wrote {job.output}")
        for path in outcome.ensemble.unsplit_scans:
            say(f"The volumes of {path} moved as one; name the --reference to align each of them.")
    if job.crop and found.crop is None:
        say("warning: the images have no common overlap, so nothing was cropped")
    exit_if_flagged(found.images)


def exit_if_flagged(entries: Sequence["Entry"]) -> None:
    """Give the reason for each image that did not register, and then exit code 1."""
    flagged = [entry for entry in entries if entry.ok is False]
    for entry in flagged[:LONGEST_TABLE]:
        say(f"{entry.name} did not register: {with_flags(entry.reason)}")
    if rest := flagged[LONGEST_TABLE:]:
        say(f"Nor did {listed([entry.name for entry in rest])}.")
    if flagged:
        raise typer.Exit(1)


def _kinds(names: Sequence[str]) -> list[str]:
    """Return file names with those that end alike as one: "*_registered.tif (3 files)"."""
    kinds = defaultdict(list)
    for name in names:
        kinds[name.rpartition("_")[2]].append(name)
    return [
        f"*_{ending} ({len(alike)} files)" if alike[1:] else alike[0]
        for ending, alike in kinds.items()
    ]


def _show_motions(outcome: "Outcome") -> None:
    """List how far each image moved or, of a long series, the furthest and the failures."""
    entries, distances, grid = outcome.record.images, outcome.distances, outcome.ensemble.grid
    shown = list(range(len(entries)))
    if len(entries) > LONGEST_TABLE:
        failed = [i for i in shown if not entries[i].ok][:EXTREMES]
        furthest = sorted((i for i in shown if entries[i].ok), key=lambda i: -distances[i])
        shown = furthest[:EXTREMES] + failed
        show("The largest motions, and the first failures:" if failed else "The largest motions:")
    unit = "mm" if grid.in_world_space else "px"
    on_map = grid.placement and grid.placement.crs and any(entry.map_shift for entry in entries)

    def row(entry: "Entry", distance: float) -> list[str]:
        metres = [f"{m:+.1f}" for m in entry.map_shift.metres] if entry.map_shift else ["", ""]
        moved = "reference" if entry.reference else f"{distance:.2f}"
        judged = f"{entry.misfit:.2f}", f"{entry.score:.2f}", "ok" if entry.ok else "FAILED"
        return [entry.name, moved, *(metres if on_map else ()), *judged]

    header = ["image", f"moved ({unit})", *(("east (m)", "north (m)") if on_map else ())]
    header += [f"misfit ({unit})", "score", "verdict"]
    show_table(header, [row(entries[i], distances[i]) for i in shown])
