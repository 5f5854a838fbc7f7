"""What transforms.json says of a `register` job."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from msgspec import structs

from smmseg.io.records.fingerprints import fingerprint
from smmseg.io.records.transforms import (
    BEYOND_MATRICES,
    MATRICES,
    Entry,
    TransformFile,
    distinct_grids,
)
from smmseg.io.records.whole_transforms import store
from smmseg.workflows.paths.destination import Destination
from smmseg.workflows.register.fit.fitting import Fit
from smmseg.workflows.register.fit.footprints import map_shift
from smmseg.workflows.register.inputs.members import Ensemble, Member
from smmseg.workflows.register.inputs.starts import Starts
from smmseg.workflows.register.outputs.outcome import Outcome
from smmseg.workflows.register.outputs.overlap import common_box
from smmseg.workflows.register.outputs.writers import mean_name, registered_name
from smmseg.workflows.register.request import RegisterJob


def record_of(
    job: RegisterJob, ensemble: Ensemble, fit: Fit, on_map: Starts, destination: Destination
) -> TransformFile:
    """Return all that is known before the other files are written."""
    files, grid = ensemble.files, ensemble.grid
    grids, positions = distinct_grids([file.contents.geometry for file in files])
    grid_of = dict(zip(files, positions, strict=True))
    output_of = {file: registered_name(job, ensemble, file) for file in files}
    fingerprint_of = {file: fingerprint(file.path) for file in files if job.record}

    def entry(image: int, member: Member) -> Entry:
        transform, verdict, shift = fit.transforms[image], fit.verdicts[image], None
        if image in on_map and image != ensemble.reference:
            shift = map_shift(on_map[image], transform, grid, member.geometry)
        return Entry(
            path=str(member.file.path),
            frame=member.frame,
            matrix=(transform.matrix + 0).tolist(),
            ok=bool(verdict.ok),
            reason=verdict.reason,
            score=round(float(verdict.score), 3),
            misfit=round(float(verdict.misfit), 3),
            map_shift=shift,
            reference=image == ensemble.reference,
            grid=grid_of[member.file],
            output=output_of[member.file],
            fingerprint=fingerprint_of.get(member.file),
        )

    images = zip(ensemble.members, fit.transforms, fit.verdicts, strict=True)
    trusted = [(member.geometry, transform) for member, transform, verdict in images if verdict.ok]
    return TransformFile(
        format=MATRICES if all(each.is_matrix for each in fit.transforms) else BEYOND_MATRICES,
        model=fit.model,
        images=[entry(image, member) for image, member in enumerate(ensemble.members)],
        mean=_mean(ensemble, positions[0]) if ensemble.reference is None else None,
        grids=grids,
        crop=common_box(grid, trusted) if job.crop else None,
        settings=asdict(job.settings),
        sources=list(destination.sources),
        outputs=[path.name for path in destination.files],
        stamp=job.stamp,
    )


def completed(outcome: Outcome, folder: Path) -> TransformFile:
    """Write the warps, and return the record with their fingerprints and that of the mean."""
    record, mean = outcome.record, outcome.record.mean
    parts = zip(record.images, outcome.after, outcome.ensemble.members, strict=True)
    entries = [store(entry, transform, folder / warp_name(m)) for entry, transform, m in parts]
    if mean and mean.path in record.outputs:
        mean = structs.replace(mean, fingerprint=fingerprint(folder / mean.path))
    return structs.replace(record, images=entries, mean=mean)


def warp_name(member: Member) -> str:
    """Return the name of the file for an image's warp."""
    return f"{member.stem}_warp.npz"


def _mean(ensemble: Ensemble, grid: int) -> Entry:
    unmoved = np.eye(len(ensemble.grid.shape) + 1).tolist()
    return Entry(path=mean_name(ensemble), matrix=unmoved, reference=True, grid=grid)
