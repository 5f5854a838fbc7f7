"""One `register` job, from paths to files."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Image
from smmseg.io import conform, read_mask, source_files
from smmseg.io.limits import require_memory
from smmseg.io.records.reports import read_record
from smmseg.io.records.transforms import TransformFile, write_transforms
from smmseg.io.records.whole_transforms import has_warp
from smmseg.parallel import Progress
from smmseg.workflows.apply.moving import Sampling
from smmseg.workflows.paths.destination import Destination, identity
from smmseg.workflows.register.fit.fitting import Fit, fit_ensemble, resting
from smmseg.workflows.register.fit.memory import working_bytes
from smmseg.workflows.register.inputs import starts
from smmseg.workflows.register.inputs.members import Ensemble, read_ensemble
from smmseg.workflows.register.outputs.outcome import Outcome
from smmseg.workflows.register.outputs.record import completed, record_of, warp_name
from smmseg.workflows.register.outputs.writers import writers_for
from smmseg.workflows.register.request import RECORD, RegisterJob


def register_files(job: RegisterJob, progress: Progress | None = None) -> Outcome:
    """Register the images and write every output, also when some image does not register."""
    ensemble = read_ensemble(job.images, job.reference)
    require_memory(working_bytes(ensemble, job.settings.model), f"{len(ensemble.members)} images")
    on_map = {} if job.ignore_map else starts.from_map(ensemble)
    before = resting(ensemble, on_map)
    _destination(job, ensemble, list(writers_for(job, ensemble, before))).check()

    fit = _fit(job, ensemble, on_map, progress)
    writers = writers_for(job, ensemble, fit.transforms)
    pairs = zip(ensemble.members, fit.transforms, strict=True)
    warps = [job.output / warp_name(m) for m, t in pairs if job.record and has_warp(t)]
    destination = _destination(job, ensemble, [*warps, *writers])
    record = record_of(job, ensemble, fit, on_map, destination)
    sampling = Sampling(interpolation=job.interpolation, fill=job.fill)
    outcome = Outcome(ensemble, before, fit.transforms, record, sampling)
    with destination.staging() as stage:
        for path, write in writers.items():  # One at a time: resampling takes all the cores.
            write(outcome, stage / path.name)
        if job.record:
            write_transforms(stage / RECORD, completed(outcome, stage))
            for path in destination.files:  # One that is older than its record is from another run.
                (stage / path.name).touch()
            destination.discard(_earlier_outputs(job.record))
    return outcome


def _fit(
    job: RegisterJob, ensemble: Ensemble, on_map: starts.Starts, progress: Progress | None
) -> Fit:
    mask = _read_mask(job.mask, ensemble.grid) if job.mask else None
    given = starts.from_file(ensemble, job.initial) if job.initial else {}
    if job.landmarks:
        given |= starts.from_landmarks(ensemble, job.landmarks, job.settings)
    fit = partial(fit_ensemble, ensemble, on_map=on_map, given=given, mask=mask, progress=progress)
    found = fit(job.settings)
    if job.position_only and found.model == "projective":  # A position is at most affine.
        return fit(job.settings.updated({"model": "affine"}))
    return found


def _read_mask(path: Path, grid: Geometry) -> Image:
    mask = conform(read_mask(path), grid, f"{path}: the mask")
    if not mask.values.any():
        raise InputError(f"{path}: the mask is empty")
    return mask


def _destination(job: RegisterJob, ensemble: Ensemble, files: Sequence[Path]) -> Destination:
    paths = list(dict.fromkeys(file.path for file in ensemble.files))
    others = [*filter(None, [job.mask]), *map(Path, job.landmarks)]
    inputs = [file for path in (*paths, *others) for file in source_files(path)]
    return Destination(files, inputs, job.record, sorted(identity(paths)), job.overwrite)


def _earlier_outputs(record: Path) -> list[Path]:
    """Return what the last run into this folder wrote, whose matrices are being replaced."""
    earlier = read_record(record, TransformFile)
    return [record.parent / Path(name).name for name in earlier.outputs] if earlier else []
