"""`smmseg apply`."""

from pathlib import Path
from typing import Annotated

import typer

from smmseg.cli.console import say, show
from smmseg.cli.options import DEFAULT_FOLDER, Overwrite, Quiet, option
from smmseg.cli.register import exit_if_flagged


def apply(
    transforms: Annotated[
        Path, typer.Argument(metavar="TRANSFORMS", help="A transforms.json written by register.")
    ],
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="The image to move.")],
    like: Annotated[
        Path | None,
        option(
            "Transform", "Use this image's; by default IMAGE's own.", "--as", metavar="REGISTERED"
        ),
    ] = None,
    frame: Annotated[
        int | None, option("Transform", "Use that of one frame or band, from 1.", metavar="N")
    ] = None,
    inverse: Annotated[
        bool, option("Transform", "Go from the reference to the registered image.", "--inverse")
    ] = False,
    labels: Annotated[
        bool | None,
        option(
            "Output",
            "IMAGE is a label map: keep its numbers exactly. By default its values decide.",
            "--labels/--no-labels",
            show_default=False,
        ),
    ] = None,
    output: Annotated[
        Path, option("Output", "A folder, or the name of the image to write.", "--output", "-o")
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
    from smmseg.workflows.apply.job import ApplyJob, apply_file, holds_labels

    job = ApplyJob(
        transforms=transforms,
        image=image,
        output=output,
        like=like,
        frame=frame,
        labels=holds_labels(image) if labels is None else labels,
        inverse=inverse,
        overwrite=overwrite,
    )
    applied = apply_file(job)
    if not quiet:
        if job.labels and labels is None:
            say(f"{image} was moved as a label map; --no-labels interpolates it instead.")
        show(str(applied.path))
    exit_if_flagged(applied.entries)
