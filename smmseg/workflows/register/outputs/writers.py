"""Which files a `register` job writes beside transforms.json, and what writes each."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from smmseg import io
from smmseg.errors import InputError, OutputError
from smmseg.io.records.itk import ItkGrid, itk_ending, write_itk
from smmseg.io.writing import format_for
from smmseg.transforms import Transform
from smmseg.transforms.resampling import check_fill
from smmseg.workflows.apply.moving import moved_layout, output_suffix
from smmseg.workflows.register.inputs.members import MEAN, Ensemble, File
from smmseg.workflows.register.outputs import images, pictures, series
from smmseg.workflows.register.outputs.outcome import Outcome
from smmseg.workflows.register.request import RegisterJob

COMPARISON = "before_after.png"

Writer = Callable[[Outcome, Path], None]


def writers_for(
    job: RegisterJob, ensemble: Ensemble, transforms: Sequence[Transform]
) -> dict[Path, Writer]:
    """Return the writer of each output, and refuse a job whose outputs could not be written.

    It can be called before the fit, with any transforms, so that nothing fails only after it.
    """
    for file in ensemble.files:
        check_fill(job.fill, file.contents.layout.dtype)
    if job.position_only:
        images.check_repositionable(ensemble)
    if not job.record:
        return {job.output: _named_writer(job, ensemble)}
    found = _itk_writers(ensemble, transforms) if job.itk else {}
    if not job.transforms_only:
        found |= _image_writers(job, ensemble)
        found[COMPARISON] = pictures.write_comparison
    if ensemble.series:
        found["motion.csv"] = series.write_motion_table
    if ensemble.series and not job.transforms_only:
        found["motion.png"] = series.write_motion_plot
    if job.scatter:
        found["scatter.png"] = partial(pictures.write_scatter, job.settings)
    for file in _moving_files(ensemble) if job.jacobian else ():
        name = f"{file.stem}_jacobian{io.float_suffix(ensemble.grid)}"
        found[name] = partial(images.write_jacobian, file)
    return {job.output / name: writer for name, writer in found.items()}


def registered_name(job: RegisterJob, ensemble: Ensemble, file: File) -> str | None:
    """Return the name of a file's own registered copy, in a format that keeps its position."""
    if job.transforms_only or job.merge:
        return None
    keeps_own = job.position_only and file.contents.geometry.placement
    grid = file.contents.geometry if keeps_own else ensemble.grid
    return f"{file.stem}_registered{output_suffix(moved_layout(file.contents, grid))}"


def mean_name(ensemble: Ensemble) -> str:
    """Return the name of the mean image."""
    return MEAN + output_suffix(images.mean_layout(ensemble))


def _image_writers(job: RegisterJob, ensemble: Ensemble) -> dict[str, Writer]:
    write = images.write_repositioned if job.position_only else images.write_registered
    names = {registered_name(job, ensemble, file): file for file in ensemble.files}
    found: dict[str, Writer] = {name: partial(write, file) for name, file in names.items() if name}
    if job.merge:
        layout = images.merged_layout(ensemble, job.merge == "rgb")
        suffix = output_suffix(layout) if layout.colour else io.float_suffix(ensemble.grid)
        found[f"merged{suffix}"] = partial(images.write_merged, layout.colour)
    if ensemble.reference is None:
        found[mean_name(ensemble)] = images.write_mean
    return found


def _named_writer(job: RegisterJob, ensemble: Ensemble) -> Writer:
    more = job.transforms_only or job.scatter or job.jacobian or job.itk
    if more or not (job.merge or len(job.images) == 1):
        raise OutputError(f"{job.output}: one image cannot hold these results; give -o a folder")
    if job.merge:
        format_for(job.output, images.merged_layout(ensemble, job.merge == "rgb"), labels=False)
        return partial(images.write_merged, job.merge == "rgb")
    file = ensemble.files[0]
    format_for(job.output, moved_layout(file.contents, ensemble.grid), labels=False)
    return partial(
        images.write_repositioned if job.position_only else images.write_registered, file
    )


def _moving_files(ensemble: Ensemble) -> list[File]:
    return [file for file in ensemble.files if list(file.members) != [ensemble.reference]]


def _itk_writers(ensemble: Ensemble, transforms: Sequence[Transform]) -> dict[str, Writer]:
    grids = {file: ItkGrid.of(file.path, file.contents.geometry) for file in ensemble.files}
    members, anchor = ensemble.members, ensemble.members[ensemble.anchor].file
    for file in (file for file, grid in grids.items() if grid.dims != grids[anchor].dims):
        raise InputError(
            f"ITK reads one of {anchor.path} and {file.path} as 2-D and the other as 3-D"
        )

    def write(image: int, outcome: Outcome, path: Path) -> None:
        write_itk(path, outcome.after[image], grids[anchor], grids[members[image].file])

    return {m.stem + itk_ending(transforms[i]): partial(write, i) for i, m in enumerate(members)}
