"""`smmseg register`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from smmseg.cli.console import progress, say, show, show_table
from smmseg.cli.options import DEFAULT_FOLDER, Overwrite, Quiet, option, with_settings
from smmseg.settings import RegisterSettings

if TYPE_CHECKING:
    from smmseg.io.records.transforms import Entry, TransformFile

LONGEST_TABLE = 20


@with_settings(RegisterSettings)
def register(
    images: Annotated[
        list[Path],
        typer.Argument(metavar="IMAGE", help="Two or more, or one file of frames, pages or bands."),
    ],
    *,
    reference: Annotated[
        str | None,
        option("Input", "The image to align to; by default the first.", metavar="IMAGE|N"),
    ] = None,
    mask: Annotated[
        Path | None, option("Input", "Fit only its nonzero part of the reference.", metavar="FILE")
    ] = None,
    output: Annotated[
        Path,
        option("Output", "A folder or, for one file, its aligned copy's name.", "--output", "-o"),
    ] = Path(DEFAULT_FOLDER),
    transforms_only: Annotated[
        bool, option("Output", "Write transforms.json, and no images.", "--transforms-only")
    ] = False,
    crop: Annotated[bool, option("Output", "Cut to the common overlap.", "--crop")] = False,
    scatter: Annotated[
        bool, option("Output", "Also plot the joint intensities, before and after.", "--scatter")
    ] = False,
    itk: Annotated[bool, option("Output", "Also write ITK transform files.", "--itk")] = False,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    settings: RegisterSettings,
) -> None:
    """Align an ensemble of images, all at once.

    The exit code is 1 if an image did not register. Everything is still written.

    \b
    Examples:
      smmseg register red.tif green.tif blue.tif --model affine
      smmseg register t1.nii.gz t2.nii.gz flair.nii.gz -o aligned
      smmseg register timelapse.tif --model translation --crop
    """
    from smmseg.workflows.register.job import RegisterJob, register_files

    job = RegisterJob(
        images=images,
        output=output,
        settings=settings,
        reference=reference,
        mask=mask,
        transforms_only=transforms_only,
        crop=crop,
        scatter=scatter,
        itk=itk,
        overwrite=overwrite,
    )
    with progress("Registering", quiet) as advance:
        found = register_files(job, advance)
    if not quiet:
        _show_motions(found)
        good = sum(bool(entry.ok) for entry in found.images)
        show(f"{good} of {len(found.images)} registered with the {found.model} model.")
        if job.record:
            show(f"Wrote in {output}:")
            for line in (job.record.name, *_kinds(found.outputs)):
                show(f"  {line}")
        else:
            show(f"Wrote {output}")
    if crop and found.crop is None:
        say("warning: the images have no common overlap, so nothing was cropped")
    exit_if_flagged(found.images)


def exit_if_flagged(entries: Sequence["Entry"]) -> None:
    """Give the reason for each image that did not register, and then exit code 1."""
    flagged = [entry for entry in entries if entry.ok is False]
    for entry in flagged:
        say(f"{entry.name} did not register: {entry.reason}")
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


def _show_motions(found: "TransformFile") -> None:
    """List how far each image was from the reference, or the worst of a long series."""
    from smmseg.metrics.displacement import offset

    grid = found.geometry(found.reference)
    entries = found.images
    if len(entries) > LONGEST_TABLE:
        show("The lowest scores:")
        entries = sorted(entries, key=lambda entry: entry.score or 0)[: LONGEST_TABLE // 4]
    rows = [
        (
            entry.name,
            "reference" if entry.reference else f"{offset(entry.matrix, grid):.2f}",
            f"{entry.score:.2f}",
            "ok" if entry.ok else "FAILED",
        )
        for entry in entries
    ]
    show_table(
        ("image", f"moved ({'mm' if grid.in_world_space else 'px'})", "score", "verdict"), rows
    )
