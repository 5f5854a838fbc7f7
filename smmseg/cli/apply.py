"""`smmseg apply`."""

from pathlib import Path
from typing import Annotated

import typer

from smmseg.cli.console import say, show
from smmseg.cli.options import DEFAULT_FOLDER, Overwrite, Quiet


def apply(
    transforms: Annotated[
        Path, typer.Argument(metavar="TRANSFORMS", help="A transforms.json written by register.")
    ],
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="The image to move.")],
    like: Annotated[
        Path | None,
        typer.Option(
            "--as",
            metavar="REGISTERED_IMAGE",
            help="Use this image's transform. The file itself is not needed.  [default: IMAGE]",
        ),
    ] = None,
    frame: Annotated[
        int | None,
        typer.Option(metavar="N", help="Use the transform of this frame, page or band, from 1."),
    ] = None,
    labels: Annotated[
        bool, typer.Option("--labels", help="IMAGE is a label map: keep its numbers exactly.")
    ] = False,
    inverse: Annotated[
        bool, typer.Option("--inverse", help="Go from the reference back to the registered image.")
    ] = False,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A folder, or the name of the image to write.",
            rich_help_panel="Output",
        ),
    ] = Path(DEFAULT_FOLDER),
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Move an image or a label map with a stored transform.

    The exit code is 1 if register had flagged that transform. The result is still written.

    \b
    Examples:
      smmseg apply out/transforms.json atlas_labels.nii.gz --as atlas.nii.gz --labels
      smmseg apply out/transforms.json outline.png --as green.tif --inverse -o on_green.tif
    """
    from smmseg.workflows.apply import ApplyJob, apply_file

    job = ApplyJob(
        transforms=transforms,
        image=image,
        output=output,
        like=like,
        frame=frame,
        labels=labels,
        inverse=inverse,
        overwrite=overwrite,
    )
    applied = apply_file(job)
    if not quiet:
        show(str(applied.path))
    flagged = [entry for entry in applied.entries if entry.ok is False]
    for entry in flagged:
        say(f"{entry.name} did not register: {entry.reason}")
    if flagged:
        raise typer.Exit(1)
