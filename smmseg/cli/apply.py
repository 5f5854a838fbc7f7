"""`smmseg apply`."""

from pathlib import Path
from typing import Annotated

import typer

from smmseg.cli.console import say, show
from smmseg.cli.options import DEFAULT_FOLDER, Overwrite, Quiet, option
from smmseg.cli.register import Fill, Interpolation, exit_if_flagged


def apply(
    transforms: Annotated[
        Path, typer.Argument(metavar="TRANSFORMS", help="A transforms.json written by register.")
    ],
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="SOURCE", help="Images, label maps, or CSV files of points."),
    ],
    like: Annotated[
        Path | None,
        option("Transform", "Use this image's; by default SOURCE's own.", "--as", metavar="IMAGE"),
    ] = None,
    frame: Annotated[
        int | None, option("Transform", "Use that of one frame or band, from 1.", metavar="N")
    ] = None,
    inverse: Annotated[
        bool, option("Transform", "Go from the reference to the registered image.", "--inverse")
    ] = False,
    then: Annotated[
        list[Path] | None,
        option(
            "Transform",
            "Go on from the reference through this file, with one resampling. Repeatable.",
            metavar="TRANSFORMS",
        ),
    ] = None,
    via: Annotated[
        list[Path] | None,
        option(
            "Transform",
            "For each --then, the image in it that lies as the last reference does.",
            metavar="IMAGE",
        ),
    ] = None,
    labels: Annotated[
        bool | None,
        option(
            "Output",
            "SOURCE is a label map: keep its numbers exactly. By default its values decide.",
            "--labels/--no-labels",
            show_default=False,
        ),
    ] = None,
    interpolation: Interpolation = None,
    fill: Fill = None,
    output: Annotated[
        Path, option("Output", "A folder, or the name of the file to write.", "--output", "-o")
    ] = Path(DEFAULT_FOLDER),
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Move images, label maps or points with stored transforms.

    The exit code is 1 if register had flagged a transform. The result is still written.

    \b
    Examples:
      smmseg apply out/transforms.json atlas_labels.nii.gz --as atlas.nii.gz --labels
      smmseg apply out/transforms.json outline.png cells.csv --as green.tif --inverse
      smmseg apply to_t1/transforms.json bold.nii.gz --then to_template/transforms.json
    """
    from smmseg.io.records.transforms import Entry
    from smmseg.workflows.apply.job import ApplyJob, apply_files

    job = ApplyJob(
        transforms=[transforms, *(then or ())],
        sources=sources,
        output=output,
        like=like,
        via=via or (),
        frame=frame,
        labels=labels,
        interpolation=interpolation,
        fill=fill,
        inverse=inverse,
        overwrite=overwrite,
    )
    used: dict[str, Entry] = {}
    for applied in apply_files(job):
        used |= {entry.name: entry for entry in applied.entries}
        if applied.guessed_labels and not quiet:
            say(f"{applied.source} was moved as a label map; --no-labels interpolates it instead.")
        if not quiet:
            show(str(applied.path))
    exit_if_flagged(list(used.values()))
