"""One segmentation, from the paths of its inputs to the files of its results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from smmseg import io
from smmseg.errors import InputError, OutputError
from smmseg.image import Image
from smmseg.io.raster import Raster
from smmseg.io.records.reports import Report, write_record
from smmseg.io.writing import label_raster, narrowed, write_raster
from smmseg.parallel import Progress
from smmseg.report.overlay import series_overlay
from smmseg.segmentation import Segmentation
from smmseg.segmentation.api import segment_image, silent
from smmseg.workflows.batch.resuming import is_complete
from smmseg.workflows.paths.destination import Destination, identity
from smmseg.workflows.paths.names import report_path
from smmseg.workflows.paths.reports import earlier_report, recorded_outputs
from smmseg.workflows.segment.inputs import Inputs
from smmseg.workflows.segment.outputs import fields_of
from smmseg.workflows.segment.reporting import report_of
from smmseg.workflows.segment.request import Job
from smmseg.workflows.segment.series import Strip


@dataclass(frozen=True)
class Outcome:
    """A job's report and files, and whether they are those of an earlier run."""

    report: Report
    files: Sequence[Path]
    resumed: bool = False


def run(job: Job, progress: Progress = silent, scheduler: str | None = None) -> Outcome:
    """Segment one image and write its results. Nothing is written if the job is refused.

    Args:
        job: The files.
        progress: Called as the work goes on.
        scheduler: The address of a Dask scheduler for the blocks of a large image.
    """
    request, digest = job.request, job.digest
    if request.resume and not job.labels and (report := earlier_report(job.prefix)):
        outputs = recorded_outputs(job.prefix, report)
        if report.fingerprint == digest and is_complete(report_path(job.prefix), outputs):
            return Outcome(report, outputs, resumed=True)

    inputs = Inputs.of(job)
    paths = job.outputs(inputs.geometry)
    io.check_format(paths["labels"], inputs.geometry, labels=True, frames=inputs.layout.frames)
    destination = _destination(job, paths)
    destination.check()

    if reader := inputs.in_blocks():
        from smmseg.workflows.segment.blocks import segment_in_blocks

        with _staged(job, destination, paths) as staged, naming_the_image(job):
            found = segment_in_blocks(reader, request.order, staged, progress, scheduler)
            write_record(staged["report"], report := report_of(inputs, digest, found))
        return Outcome(report, destination.outputs)

    frames, priors = inputs.frames(), inputs.priors()
    strip = Strip.of(len(frames), request.order.used)
    order = replace(request.order, periods=strip.periods(inputs.geometry))
    with naming_the_image(job):
        result = segment_image(strip.joined(frames), order, priors, progress)
    report = report_of(
        inputs, digest, result, int(result.labels.max()) if result.settings.regions else None
    )
    with _staged(job, destination, paths) as staged:
        write_record(staged["report"], report)
        _write(staged, frames, strip, result)
    return Outcome(report, destination.outputs)


@contextmanager
def naming_the_image(job: Job) -> Iterator[None]:
    """Name the image in an error that names no file of its own."""
    try:
        yield
    except InputError as error:
        named = any(str(error).startswith(str(path)) for path in job.inputs)
        raise (error if named else InputError(f"{job.image}: {error}")) from None


def _destination(job: Job, paths: Mapping[str, Path]) -> Destination:
    """A label map that is named outright is simply replaced, unless a report answers for it."""
    record, extras = report_path(job.prefix), [paths[kind] for kind in job.request.extras]
    earlier = report.outputs if (report := earlier_report(job.prefix)) else {}
    if job.labels and extras and "overlay" in earlier and not job.request.overwrite:
        raise OutputError(
            f"{record}: belongs to {earlier['labels']}; choose another name with -o, or use "
            "--overwrite to replace those results"
        )
    recorded = not job.labels or extras or earlier.get("labels") == job.labels.name
    unclaimed = bool(job.labels) and not any(path.exists() for path in (record, *extras))
    return Destination(
        list(paths.values()),
        [*job.inputs, *job.spared],
        record if recorded else None,
        identity(job.inputs[:1]),
        job.request.overwrite or unclaimed,
    )


@contextmanager
def _staged(
    job: Job, destination: Destination, paths: Mapping[str, Path]
) -> Iterator[dict[str, Path]]:
    """Yield where to write each kind of output and the report, and then move them into place."""
    with destination.staging() as stage:
        staged = {kind: stage / path.name for kind, path in paths.items()}
        staged["report"] = stage / report_path(job.prefix).name
        yield staged
        for kind in paths:  # Outputs that are no older than the report count as complete.
            staged[kind].touch()
        if destination.record and (earlier := earlier_report(job.prefix)):
            listed = recorded_outputs(job.prefix, earlier)
            destination.discard([path for path in listed if path.name in earlier.outputs.values()])


def _write(
    paths: Mapping[str, Path], frames: Sequence[Image], strip: Strip, result: Segmentation
) -> None:
    geometry = frames[0].geometry
    fields = fields_of(paths, frames[0], geometry.whole, result, result.optics, result.mixture)
    labels = narrowed(strip.split(fields.pop("labels")))
    write_raster(paths["labels"], label_raster(labels, geometry), labels=True)
    for kind, values in fields.items():
        write_raster(paths[kind], Raster(strip.split(values), geometry))
    if "overlay" in paths:
        names = () if result.settings.regions else [each.name or "" for each in result.classes]
        io.write_image(paths["overlay"], series_overlay(frames, labels[:, 0], names))
