"""One segmentation, from the paths of its inputs to the files of its results."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from smmseg import __version__, io
from smmseg.errors import InputError, SettingsError
from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.io.raster import filled
from smmseg.io.records.reports import Ending, FittedClass, Report, write_record
from smmseg.report.overlay import series_overlay
from smmseg.segmentation import Segmentation, atlas_priors, segment_image, working_bytes
from smmseg.settings import SegmentSettings
from smmseg.settings.segmentation import MASK_WORDS
from smmseg.workflows.batch.resuming import fingerprint, is_complete
from smmseg.workflows.paths.destination import Destination, identity, names_a_file
from smmseg.workflows.paths.names import companion, companions, report_path
from smmseg.workflows.paths.reports import earlier_report, recorded_outputs
from smmseg.workflows.segment.series import Strip, alongside


@dataclass(frozen=True)
class Request:
    """What is asked for every image.

    Attributes:
        settings: How to segment.
        channels: Files or patterns of the subject's other contrasts.
        priors: Files or patterns that hold one probability map for each class between them.
        atlas: Files or patterns of aligned label maps, to make the priors from instead.
        probabilities: Whether to write the posteriors.
        bias_field: Whether to write the bias field and the corrected image.
        overwrite: Whether to replace results that came from another image.
        resume: Whether to keep finished results of the same inputs and settings.
    """

    settings: SegmentSettings
    channels: Sequence[str] = ()
    priors: Sequence[str] = ()
    atlas: Sequence[str] = ()
    probabilities: bool = False
    bias_field: bool = False
    overwrite: bool = False
    resume: bool = False

    def __post_init__(self) -> None:
        if self.bias_field and not self.settings.bias_degree:
            raise SettingsError("--bias-field needs a field: add --bias-degree or --config brain")
        if self.priors and self.atlas:
            raise SettingsError("give either --priors or --atlas, not both")

    @property
    def masks(self) -> list[str]:
        """The file or pattern of the mask, if there is one."""
        return [] if self.settings.mask in (None, *MASK_WORDS) else [str(self.settings.mask)]

    @property
    def extras(self) -> list[str]:
        """The kinds of output that are written only on request."""
        return ["probabilities"] * self.probabilities + ["bias", "corrected"] * self.bias_field

    def job(self, image: Path, prefix: Path, labels: Path | None = None) -> "Job":
        """Return the job for one image, with its patterns filled in."""
        masks = [companion(pattern, image) for pattern in self.masks]
        channels, priors = (
            [path for pattern in patterns for path in companions(pattern, image)]
            for patterns in (self.channels, self.priors or self.atlas)
        )
        return Job(self, image, masks, channels, priors, prefix, labels)


@dataclass(frozen=True)
class Job:
    """The files of one segmentation.

    Attributes:
        prefix: The folder and stem that the outputs' paths start with.
        labels: The label map, if it was named outright. There is then no overlay and no report.
        spared: The inputs of other jobs that an output might be named like.
    """

    request: Request
    image: Path
    masks: Sequence[Path]
    channels: Sequence[Path]
    priors: Sequence[Path]
    prefix: Path
    labels: Path | None = None
    spared: Sequence[Path] = ()

    @property
    def inputs(self) -> list[Path]:
        """Every file that is read."""
        images = (self.image, *self.masks, *self.channels, *self.priors)
        return [file for image in images for file in io.source_files(image)]

    def outputs(self, geometry: Geometry) -> dict[str, Path]:
        """Return the path of each kind of output but the report."""
        suffixes = {"labels": io.label_suffix(geometry), "overlay": ".png"}
        suffixes |= dict.fromkeys(self.request.extras, io.float_suffix(geometry))
        paths = {kind: Path(f"{self.prefix}_{kind}{end}") for kind, end in suffixes.items()}
        if self.labels:
            return {"labels": self.labels} | {kind: paths[kind] for kind in self.request.extras}
        return paths


@dataclass(frozen=True)
class Outcome:
    """A job's report and files, and whether they are those of an earlier run."""

    report: Report
    files: Sequence[Path]
    resumed: bool = False


def single_job(request: Request, image: Path, output: Path) -> Job:
    """Return the job for an image given alone, whose `output` is a folder or the label map."""
    if names_a_file(output):
        return request.job(image, output.with_name(io.stem(output)), output)
    return request.job(image, output / io.stem(image))


def run(job: Job, progress: Callable[[int, int], None] | None = None) -> Outcome:
    """Segment one image and write its results. Nothing is written if the job is refused."""
    request = job.request
    digest = fingerprint(asdict(replace(request, overwrite=False, resume=False)), job.inputs)
    if request.resume and not job.labels and (report := earlier_report(job.prefix)):
        outputs = recorded_outputs(job.prefix, report)
        if report.fingerprint == digest and is_complete(report_path(job.prefix), outputs):
            return Outcome(report, outputs, resumed=True)

    series = _read(job)
    geometry, strip = series.source.geometry, Strip.of(len(series.images), request.settings)
    paths = job.outputs(geometry)
    io.check_format(paths["labels"], geometry, labels=True, frames=strip.count)
    destination = Destination(
        list(paths.values()),
        [*job.inputs, *job.spared],
        None if job.labels else report_path(job.prefix),
        identity(job.inputs[:1]),
        request.overwrite,
    )
    destination.check()

    result = _segment(job, series.images, strip, progress)
    report = _report(job, digest, series, result)
    with destination.staging() as stage:
        if record := destination.record:
            write_record(stage / record.name, report)
        _write({kind: stage / path.name for kind, path in paths.items()}, series, strip, result)
        if record:
            destination.discard(recorded_outputs(job.prefix, earlier_report(job.prefix)))
    return Outcome(report, destination.outputs)


def _read(job: Job) -> io.Frames:
    """Read the image or each frame of a series, with the other contrasts as further channels."""
    settings = job.request.settings
    per_pixel, per_value = working_bytes(settings, job.request.probabilities or bool(job.priors))
    series = io.read_series(job.image, bytes_per_pixel=per_pixel, bytes_per_value=per_value)
    if len(series.images) > 1 and (settings.bias_degree or settings.regions or job.priors):
        raise InputError(
            f"{job.image}: a time series takes no bias field, regions, priors or atlas; "
            "leave them out, or save each frame as a file"
        )
    others = [alongside(series.images, io.read_series(p).images, p) for p in job.channels]
    if not others:
        return series
    return replace(series, images=list(map(_as_channels, zip(series.images, *others, strict=True))))


def _as_channels(parts: Sequence[Image]) -> Image:
    stacked = Image(np.concatenate([part.values for part in parts]), parts[0].geometry)
    for part in parts:
        stacked = stacked.masked(part.valid)
    return stacked


def _segment(
    job: Job, frames: Sequence[Image], strip: Strip, progress: Callable[[int, int], None] | None
) -> Segmentation:
    geometry = frames[0].geometry
    masks = [io.conform(io.read_mask(path), geometry, path) for path in job.masks]
    read = io.read_labels if job.request.atlas else io.read_image
    maps = [io.conform(read(path), geometry, path) for path in job.priors]
    try:
        return segment_image(
            strip.joined(frames),
            job.request.settings,
            mask=strip.joined(masks * strip.count) if masks else None,
            priors=_priors(maps, job.request) if maps else None,
            probabilities=job.request.probabilities,
            progress=progress,
        )
    except InputError as error:
        raise InputError(f"{job.image}: {error}") from None


def _priors(maps: Sequence[Image], request: Request) -> Array:
    return atlas_priors(maps) if request.atlas else np.concatenate(list(map(filled, maps)))


def _report(job: Job, digest: str, series: io.Frames, result: Segmentation) -> Report:
    geometry, convergence = series.source.geometry, result.convergence
    return Report(
        format=1,
        smmseg=__version__,
        input=str(job.image.absolute()),
        sources=identity(job.inputs[:1]),
        companions={key: identity(getattr(job, key)) for key in ("masks", "channels", "priors")},
        fingerprint=digest,
        outputs={kind: path.name for kind, path in job.outputs(geometry).items()},
        shape=geometry.shape,
        frames=len(series.images),
        spacing=geometry.spacing,
        unit=geometry.unit,
        settings=asdict(result.settings),
        notes=result.notes,
        regions=int(result.labels.max()) if result.settings.regions else None,
        classes=[FittedClass(**asdict(each)) for each in result.classes],
        convergence=Ending(convergence.iterations, **asdict(convergence)),
    )


def _write(paths: dict[str, Path], series: io.Frames, strip: Strip, result: Segmentation) -> None:
    def write(kind: str, fields: Array) -> None:
        io.write_series(paths[kind], strip.split(fields.astype(np.float32, copy=False)), series)

    labels = strip.split(result.labels[None])
    io.write_series(paths["labels"], labels, series, labels=True)
    if "overlay" in paths:
        io.write_image(paths["overlay"], series_overlay(series.images, labels[:, 0]))
    if result.probabilities is not None:
        write("probabilities", result.probabilities)
    if "bias" in paths and result.bias:
        fitted = series.images[0].gray() if result.settings.gray else series.images[0]
        write("bias", result.bias.field)
        write("corrected", result.bias.corrected(fitted.values))
