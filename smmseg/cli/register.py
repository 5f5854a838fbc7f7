"""`smmseg register`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from smmseg.cli.console import progress, say, show, show_table
from smmseg.cli.options import DEFAULT_FOLDER, Overwrite, Quiet, with_settings
from smmseg.settings import RegisterSettings

if TYPE_CHECKING:
    from smmseg.io.transforms import TransformFile

LONGEST_TABLE = 20


def _switch(name: str, help: str) -> object:
    return typer.Option(name, help=help, rich_help_panel="Output")


@with_settings(RegisterSettings)
def register(
    images: Annotated[
        list[Path],
        typer.Argument(
            metavar="IMAGE...", help="Two or more images, or one file of frames, pages or bands."
        ),
    ],
    settings: RegisterSettings,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="IMAGE|N",
            help="The image whose grid the outputs are on: a file, or a number counted from 1.  "
            "[default: the first]",
            rich_help_panel="Input",
        ),
    ] = None,
    mask: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Fit only where this image, on the reference's grid, is nonzero.",
            rich_help_panel="Input",
        ),
    ] = None,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="The folder to write to.",
            rich_help_panel="Output",
        ),
    ] = Path(DEFAULT_FOLDER),
    transforms_only: Annotated[
        bool, _switch("--transforms-only", "Write transforms.json, and no images.")
    ] = False,
    crop: Annotated[bool, _switch("--crop", "Cut the images to their common overlap.")] = False,
    scatter: Annotated[
        bool, _switch("--scatter", "Plot the joint intensities before and after.")
    ] = False,
    itk: Annotated[bool, _switch("--itk", "Write an ITK transform file for each image.")] = False,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Align an ensemble of images, all at once.

    The exit code is 1 if an image did not register. Everything is still written.

    \b
    Examples:
      smmseg register red.tif green.tif blue.tif --model affine
      smmseg register t1.nii.gz t2.nii.gz flair.nii.gz -o aligned
      smmseg register timelapse.tif --model translation --crop
    """
    from smmseg.workflows.register import RECORD, RegisterJob, register_files

    job = RegisterJob(
        images=images,
        folder=output,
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
    flagged = [entry for entry in found.images if not entry.ok]
    if not quiet:
        _show_motions(found)
        show(f"{len(found.images) - len(flagged)} of {len(found.images)} ok: {output / RECORD}")
    if crop and found.crop is None:
        say("warning: the images have no common overlap, so nothing was cropped")
    for entry in flagged:
        say(f"{entry.name} did not register: {entry.reason}")
    if flagged:
        raise typer.Exit(1)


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
    show_table(("image", f"moved ({'mm' if grid.in_world_space else 'px'})", "score", ""), rows)
