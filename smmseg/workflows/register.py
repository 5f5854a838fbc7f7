"""One `register` job, from paths to files."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from smmseg.errors import InputError, OutputError
from smmseg.image import Image, Mask
from smmseg.io import conform, crop, read_mask, source_files, write_frames, write_image
from smmseg.io.atomic import atomic
from smmseg.io.formats import is_image_name
from smmseg.io.itk import itk_space, write_itk
from smmseg.io.transforms import FORMAT, Entry, TransformFile, distinct_grids, write_transforms
from smmseg.parallel import thread_map
from smmseg.registration import Registration, Transform, joint_intensities, register, resample
from smmseg.settings import RegisterSettings
from smmseg.workflows.destination import Destination, identity
from smmseg.workflows.ensemble import Ensemble, read_ensemble
from smmseg.workflows.overlap import common_box

RECORD = "transforms.json"


@dataclass(frozen=True, kw_only=True)
class RegisterJob:
    """What to register, and what to write.

    Attributes:
        images: The files. One alone is an ensemble of its frames, pages or bands.
        folder: Where the outputs go.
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
    folder: Path
    settings: RegisterSettings
    reference: str | None = None
    mask: Path | None = None
    transforms_only: bool = False
    crop: bool = False
    scatter: bool = False
    itk: bool = False
    overwrite: bool = False


Writer = Callable[[Path, TransformFile], None]
"""Writes one output, given what was found."""


def register_files(
    job: RegisterJob, progress: Callable[[int, int], None] | None = None
) -> TransformFile:
    """Register the images and write every output, also when some image does not register."""
    if is_image_name(job.folder) and not job.folder.is_dir():
        raise OutputError(f"{job.folder}: register writes several files, so -o names a folder")
    ensemble = read_ensemble(job.images, job.reference)
    mask = _read_mask(job.mask, ensemble) if job.mask else None
    writers = {job.folder / name: writer for name, writer in _writers(job, ensemble).items()}
    paths = list(dict.fromkeys(member.path for member in ensemble.members))
    inputs = [file for path in filter(None, [*paths, job.mask]) for file in source_files(path)]
    sources = sorted(identity(paths))
    destination = Destination(list(writers), inputs, job.folder / RECORD, sources, job.overwrite)
    destination.check()

    result = register(
        ensemble.images, job.settings, reference=ensemble.reference, mask=mask, progress=progress
    )
    found = _record(job, ensemble, result, sources)
    with destination.writing():
        write_transforms(job.folder / RECORD, found)
        thread_map(lambda path: writers[path](path, found), writers)
    return found


def _read_mask(path: Path, ensemble: Ensemble) -> Mask:
    grid = ensemble.members[ensemble.reference].image.geometry
    mask: Mask = conform(read_mask(path), grid, f"{path}: the mask").values[0]
    if not mask.any():
        raise InputError(f"{path}: the mask is empty")
    return mask


def _record(
    job: RegisterJob, ensemble: Ensemble, result: Registration, sources: list[str]
) -> TransformFile:
    geometries = [image.geometry for image in ensemble.images]
    grids, positions = distinct_grids(geometries)
    outputs = ensemble.registered_names()
    entries = [
        Entry(
            path=str(member.path),
            frame=member.frame,
            matrix=result.transforms[index].matrix.tolist(),
            ok=bool(verdict.ok),
            reason=verdict.reason,
            score=round(float(verdict.score), 3),
            reference=index == ensemble.reference,
            grid=positions[index],
            output=None if job.transforms_only else outputs[index],
        )
        for index, (member, verdict) in enumerate(
            zip(ensemble.members, result.verdicts, strict=True)
        )
    ]
    trusted = [(g, e.transform) for g, e in zip(geometries, entries, strict=True) if e.ok]
    return TransformFile(
        format=FORMAT,
        model=job.settings.model,
        images=entries,
        grids=grids,
        crop=common_box(geometries[ensemble.reference], trusted) if job.crop else None,
        settings=asdict(job.settings),
        sources=sources,
    )


def _writers(job: RegisterJob, ensemble: Ensemble) -> dict[str, Writer]:
    """Return every output but the record, by file name."""
    writers: dict[str, Writer] = {}
    if not job.transforms_only:
        writers["before_after.png"] = partial(_write_comparison, ensemble)
        for index, name in enumerate(ensemble.registered_names()):
            writers[name] = partial(_write_registered, ensemble, index)
    if job.scatter:
        writers["scatter.png"] = partial(_write_scatter, ensemble, job.settings)
    if job.itk:
        spaces = [itk_space(member.path, member.image.geometry) for member in ensemble.members]
        for index, member in enumerate(ensemble.members):
            writer = partial(_write_itk, spaces[ensemble.reference], spaces[index], index)
            writers[f"{member.stem}_transform.tfm"] = writer
    return writers


def _write_registered(ensemble: Ensemble, index: int, path: Path, found: TransformFile) -> None:
    """Write the file that holds one member, which for a frame holds all the others too."""
    grid = ensemble.members[ensemble.reference].image.geometry

    def moved(index: int) -> Image:
        image, transform = ensemble.members[index].image, found.images[index].transform
        return crop(resample(image, transform, grid), found.box)

    if ensemble.frames:
        write_frames(path, thread_map(moved, range(len(ensemble.members))), ensemble.frames)
    else:
        write_image(path, moved(index))


def _write_itk(
    fixed: Transform, moving: Transform, index: int, path: Path, found: TransformFile
) -> None:
    write_itk(path, moving @ found.images[index].transform @ fixed.inverse())


def _write_comparison(ensemble: Ensemble, path: Path, found: TransformFile) -> None:
    from smmseg.report.alignment import before_and_after

    write_image(path, before_and_after(ensemble.images, found))


def _write_scatter(
    ensemble: Ensemble, settings: RegisterSettings, path: Path, found: TransformFile
) -> None:
    from smmseg.report.alignment import shown
    from smmseg.report.scatter import MOST_IMAGES, scatter_plot

    chosen = [ensemble.reference, *shown(found, MOST_IMAGES, flagged_first=False)]
    images, entries = [ensemble.images[i] for i in chosen], [found.images[i] for i in chosen]
    after = [entry.transform for entry in entries]
    before = [Transform.identity(transform.dims) for transform in after]
    clouds = (joint_intensities(images, transforms, settings) for transforms in (before, after))
    figure = scatter_plot(*clouds, names=[Path(entry.name).name for entry in entries])
    with atomic(path) as file:
        figure.savefig(file, format="png")
