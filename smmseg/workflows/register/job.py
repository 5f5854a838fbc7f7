"""One `register` job, from paths to files."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from smmseg.errors import InputError, OutputError
from smmseg.geometry import Geometry
from smmseg.image import Mask
from smmseg.io import check_format, conform, read_mask, source_files
from smmseg.io.records.reports import read_record
from smmseg.io.records.transforms import (
    FORMAT,
    Entry,
    TransformFile,
    distinct_grids,
    write_transforms,
)
from smmseg.registration import Registration, register
from smmseg.settings import RegisterSettings
from smmseg.workflows.paths.destination import Destination, identity, names_a_file
from smmseg.workflows.register import outputs
from smmseg.workflows.register.members import Ensemble, read_ensemble
from smmseg.workflows.register.overlap import common_box

RECORD = "transforms.json"


@dataclass(frozen=True, kw_only=True)
class RegisterJob:
    """What to register, and what to write.

    Attributes:
        images: The files. One alone is an ensemble of its frames, pages or bands.
        output: A folder or, for one file alone, the name of its aligned copy.
        settings: How to register.
        reference: A file, or the number of an image from 1. The default is the first image.
        mask: A file that is nonzero on the part of the reference to fit.
        transforms_only: Write no registered images and no before-and-after picture.
        crop: Cut the registered images to their common overlap.
        scatter: Write the joint intensity scatter plot.
        itk: Write an ITK transform file for each image.
        overwrite: Replace the results of another ensemble.
    """

    images: Sequence[Path]
    output: Path
    settings: RegisterSettings
    reference: str | None = None
    mask: Path | None = None
    transforms_only: bool = False
    crop: bool = False
    scatter: bool = False
    itk: bool = False
    overwrite: bool = False

    @property
    def record(self) -> Path | None:
        """Where transforms.json goes. A file that is named outright is written alone."""
        return None if names_a_file(self.output) else self.output / RECORD


def register_files(
    job: RegisterJob, progress: Callable[[int, int], None] | None = None
) -> TransformFile:
    """Register the images and write every output, also when some image does not register."""
    ensemble = read_ensemble(job.images, job.reference)
    mask = _read_mask(job.mask, ensemble.grid) if job.mask else None
    writers = _folder_writers(job, ensemble) if job.record else _file_writer(job, ensemble)
    paths = list(dict.fromkeys(member.path for member in ensemble.members))
    inputs = [file for path in filter(None, [*paths, job.mask]) for file in source_files(path)]
    sources = sorted(identity(paths))
    destination = Destination(list(writers), inputs, job.record, sources, job.overwrite)
    destination.check()

    result = register(
        ensemble.images, job.settings, reference=ensemble.reference, mask=mask, progress=progress
    )
    found = _found(job, ensemble, result, destination)
    with destination.staging() as stage:
        for path, write in writers.items():  # One at a time: resampling takes all the cores.
            write(stage / path.name, found)
        if job.record:
            write_transforms(stage / RECORD, found)
            destination.discard(_earlier_outputs(job.record))
    return found


def _read_mask(path: Path, grid: Geometry) -> Mask:
    mask: Mask = conform(read_mask(path), grid, f"{path}: the mask").values[0]
    if not mask.any():
        raise InputError(f"{path}: the mask is empty")
    return mask


def _folder_writers(job: RegisterJob, ensemble: Ensemble) -> dict[Path, outputs.Writer]:
    writers = outputs.itk_writers(ensemble) if job.itk else {}
    if not job.transforms_only:
        for index, name in enumerate(ensemble.registered_names()):
            writers[name] = partial(outputs.write_registered, ensemble, index)
        writers["before_after.png"] = partial(outputs.write_comparison, ensemble)
    if job.scatter:
        writers["scatter.png"] = partial(outputs.write_scatter, ensemble, job.settings)
    return {job.output / name: writer for name, writer in writers.items()}


def _file_writer(job: RegisterJob, ensemble: Ensemble) -> dict[Path, outputs.Writer]:
    if not ensemble.frames or job.transforms_only or job.scatter or job.itk:
        raise OutputError(f"{job.output}: one image cannot hold these results; give -o a folder")
    check_format(job.output, ensemble.frames.source.frame(0))
    return {job.output: partial(outputs.write_registered, ensemble, 0)}


def _found(
    job: RegisterJob, ensemble: Ensemble, result: Registration, destination: Destination
) -> TransformFile:
    geometries = [image.geometry for image in ensemble.images]
    grids, positions = distinct_grids(geometries)
    names = ensemble.registered_names()
    entries = [
        Entry(
            path=str(member.path),
            frame=member.frame,
            matrix=result.transforms[i].matrix.tolist(),
            ok=bool(verdict.ok),
            reason=verdict.reason,
            score=round(float(verdict.score), 3),
            reference=i == ensemble.reference,
            grid=positions[i],
            output=None if job.transforms_only else names[i],
        )
        for i, (member, verdict) in enumerate(zip(ensemble.members, result.verdicts, strict=True))
    ]
    trusted = [(g, e.transform) for g, e in zip(geometries, entries, strict=True) if e.ok]
    return TransformFile(
        format=FORMAT,
        model=result.model,
        images=entries,
        grids=grids,
        crop=common_box(ensemble.grid, trusted) if job.crop else None,
        settings=asdict(job.settings),
        sources=list(destination.sources),
        outputs=[path.name for path in destination.files],
    )


def _earlier_outputs(record: Path) -> list[Path]:
    """Return what the last run into this folder wrote, whose matrices are being replaced."""
    earlier = read_record(record, TransformFile)
    return [record.parent / Path(name).name for name in earlier.outputs] if earlier else []
