"""Ensembles as the jobs of a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePosixPath

from smmseg.errors import InputError
from smmseg.io import source_files
from smmseg.io.records.reports import read_record
from smmseg.io.records.transforms import TransformFile
from smmseg.report.summary import Entry
from smmseg.workflows.batch.resuming import fingerprint, is_complete
from smmseg.workflows.batch.runner import Batch
from smmseg.workflows.paths.names import companion, is_selected
from smmseg.workflows.register.inputs.members import is_file_name
from smmseg.workflows.register.job import register_files
from smmseg.workflows.register.outputs.writers import COMPARISON
from smmseg.workflows.register.request import RECORD, RegisterJob

COLUMNS = "images", "flagged", "model", "lowest_score", "largest_misfit", "report"


@dataclass(frozen=True)
class RegisterTask:
    """One ensemble of a batch.

    Attributes:
        job: Its files, with absolute paths: a cluster's workers start in other folders.
        name: The path of its folder from the output folder.
        reference: A shell pattern for the one of its images that is the reference, if any.
        resume: Whether to keep what an earlier run of the same job has finished.
    """

    job: RegisterJob
    name: PurePosixPath
    reference: str | None
    resume: bool

    def run(self) -> Entry:
        job = self._job()
        record, stamp = job.output / RECORD, _stamp(job)
        earlier = read_record(record, TransformFile) if self.resume else None
        if earlier and earlier.stamp == stamp:
            outputs = [job.output / name for name in earlier.outputs]
            if is_complete(record, outputs):
                return replace(_entry(self.name, earlier), resumed=True)
        return _entry(self.name, register_files(replace(job, stamp=stamp)).record)

    def failed(self, message: str) -> Entry:
        return Entry(str(self.name), error=f"{self.name}: {message}")

    def _job(self) -> RegisterJob:
        job = self.job
        if self.reference:
            matches = [image for image in job.images if is_selected(image, self.reference)]
            if len(matches) != 1:
                raise InputError(f"{len(matches)} of its images match --reference {self.reference}")
            job = replace(job, reference=str(matches[0]))
        own = Path(job.reference) if is_file_name(job.reference) else job.images[0]
        return replace(job, mask=job.mask and companion(str(job.mask), own))


def register_batch(job: RegisterJob, groups: Mapping[Path, Sequence[Path]], resume: bool) -> Batch:
    """Return the batch that does a job for each group, in a subfolder of the job's output."""
    pattern, reference, folder = None, job.reference, job.output
    if reference and is_file_name(reference):
        shared = Path(reference).exists()
        pattern, reference = (
            (None, str(Path(reference).absolute())) if shared else (reference, None)
        )
    common = replace(
        job,
        reference=reference,
        mask=job.mask and Path(_absolute(str(job.mask))),
        initial=job.initial and job.initial.absolute(),
        landmarks=[_absolute(name) for name in job.landmarks],
    )
    tasks = {}
    for group, images in groups.items():
        own = replace(
            common, images=[i.absolute() for i in images], output=folder.absolute() / group
        )
        name = PurePosixPath(group.as_posix())
        tasks[str(name / RECORD)] = RegisterTask(own, name, pattern, resume)

    def recall(name: str) -> Entry | None:
        record = None if name in tasks else read_record(folder / name, TransformFile)
        return _entry(PurePosixPath(name).parent, record) if record else None

    return Batch([*tasks.values()], folder, "registered", COLUMNS, recall, job.overwrite)


def _absolute(name: str) -> str:
    """Return a file's absolute path, and a pattern as it is."""
    return name if "{" in name else str(Path(name).absolute())


def _stamp(job: RegisterJob) -> str:
    """Return a digest of all that decides a job's outputs."""
    named = [*job.images, job.mask, job.initial]
    named += [Path(job.reference)] if is_file_name(job.reference) else []
    named += [companion(name, image) for name in job.landmarks for image in filter(None, named)]
    options = {key: str(value) for key, value in asdict(job).items() if key != "overwrite"}
    return fingerprint(
        options, [file for path in filter(None, named) for file in source_files(path)]
    )


def _entry(name: PurePosixPath, record: TransformFile) -> Entry:
    images, flagged = record.images, [entry for entry in record.images if not entry.ok]
    lowest = min(entry.score or 0 for entry in images)
    misfit = max(entry.misfit or 0 for entry in images)
    cells = len(images), len(flagged), record.model, lowest, misfit, str(name / RECORD)
    error = ""
    if flagged:
        worst = next((entry for entry in flagged if not entry.reference), flagged[0])
        more = f" and {len(flagged) - 1} more" * (len(flagged) > 1)
        error = f"{name}: {worst.short_name}{more} did not register: {worst.reason}"
    return Entry(
        str(name),
        error=error,
        cells=dict(zip(COLUMNS, cells, strict=True)),
        picture=str(name / COMPARISON) if COMPARISON in record.outputs else "",
        axes=3,  # The picture is wide, as that of a volume is.
        facts=[f"{len(images)} images", f"{record.model}", f"misfit {misfit:.2f}"],
        warnings=[f"{len(flagged)} did not register"] * bool(flagged),
        links={"transforms": str(name / RECORD)},
    )
