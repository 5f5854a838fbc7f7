"""One segmentation, from the paths of its inputs to the files of its results."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from smmseg import __version__, io
from smmseg.errors import InputError, SettingsError
from smmseg.image import Array, Geometry, Image
from smmseg.io.atomic import write_text
from smmseg.io.formats import suffix
from smmseg.report.overlay import overlay
from smmseg.segmentation import Segmentation, atlas_priors, segment, working_bytes
from smmseg.settings import SegmentSettings
from smmseg.settings.segmentation import MASK_WORDS
from smmseg.workflows.destination import Destination, identity, read_record
from smmseg.workflows.names import OUTPUT_KINDS, companion, report_path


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
        masks, channels, priors = (
            [companion(pattern, image) for pattern in patterns]
            for patterns in (self.masks, self.channels, self.priors or self.atlas)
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

    report: dict[str, Any]
    files: Sequence[Path]
    resumed: bool = False


def single_job(request: Request, image: Path, output: Path) -> Job:
    """Return the job for an image given alone, whose `output` is a folder or the label map."""
    if names_a_file(output):
        return request.job(image, output.with_name(io.stem(output)), output)
    return request.job(image, output / io.stem(image))


def names_a_file(output: Path) -> bool:
    """Return whether `-o` is the name of an image rather than of a folder."""
    return io.is_image_name(output) and not output.is_dir()


def run(job: Job, progress: Callable[[int, int], None] | None = None) -> Outcome:
    """Segment one image and write its results. Nothing is written if the job is refused."""
    request, fingerprint = job.request, _fingerprint(job)
    if request.resume and not job.labels and (report := _finished(job, fingerprint)):
        return Outcome(report, _recorded(job.prefix, report), resumed=True)

    image = _read(job)
    paths = job.outputs(image.geometry)
    io.check_format(paths["labels"], image.geometry, labels=True)
    destination = Destination(
        list(paths.values()),
        [*job.inputs, *job.spared],
        None if job.labels else report_path(job.prefix),
        identity(job.inputs[:1]),
        request.overwrite,
    )
    destination.check()

    result = _segment(job, image, progress)
    report = {
        "format": 1,
        "smmseg": __version__,
        "input": str(job.image.absolute()),
        "sources": destination.sources,
        "companions": {key: identity(getattr(job, key)) for key in ("masks", "channels", "priors")},
        "fingerprint": fingerprint,
        "outputs": {kind: path.name for kind, path in paths.items()},
    } | _findings(image.geometry, result)
    with destination.staging() as stage:
        if record := destination.record:
            write_text(stage / record.name, json.dumps(report, indent=2) + "\n")
        _write({kind: stage / path.name for kind, path in paths.items()}, image, result)
        if record:
            destination.discard(_recorded(job.prefix, read_record(record)))
    return Outcome(report, destination.outputs)


def _read(job: Job) -> Image:
    """Read the image, with the other contrasts as further channels."""
    fields = job.request.probabilities or bool(job.priors)
    per_pixel, per_value = working_bytes(job.request.settings, fields)
    image = io.read_image(job.image, bytes_per_pixel=per_pixel, bytes_per_value=per_value)
    if not job.channels:
        return image
    parts = [image, *(_read_on(image.geometry, path) for path in job.channels)]
    stacked = Image(np.concatenate([part.values for part in parts]), image.geometry)
    for part in parts:
        stacked = stacked.masked(part.valid)
    return stacked


def _read_on(
    geometry: Geometry, path: Path, read: Callable[[Path], Image] = io.read_image
) -> Image:
    return io.conform(read(path), geometry, path)


def _segment(job: Job, image: Image, progress: Callable[[int, int], None] | None) -> Segmentation:
    masks = [_read_on(image.geometry, path, io.read_mask).values[0] for path in job.masks]
    read = io.read_labels if job.request.atlas else io.read_image
    maps = [_read_on(image.geometry, path, read) for path in job.priors]
    try:
        return segment(
            image,
            job.request.settings,
            mask=masks[0] if masks else None,
            priors=(atlas_priors if job.request.atlas else _stacked)(maps) if maps else None,
            probabilities=job.request.probabilities,
            progress=progress,
        )
    except InputError as error:
        raise InputError(f"{job.image}: {error}") from None


def _stacked(maps: Sequence[Image]) -> Array:
    return np.concatenate(
        [m.values if m.valid is None else np.where(m.valid, m.values, 0) for m in maps]
    )


def _findings(geometry: Geometry, result: Segmentation) -> dict[str, Any]:
    convergence = result.convergence
    return {
        "shape": geometry.shape,
        "spacing": geometry.spacing,
        "unit": geometry.unit,
        "settings": asdict(result.settings),
        "notes": result.notes,
        "regions": int(result.labels.max()) if result.settings.regions else None,
        "classes": [asdict(summary) for summary in result.classes],
        "convergence": {"iterations": convergence.iterations} | asdict(convergence),
    }


def _write(paths: dict[str, Path], image: Image, result: Segmentation) -> None:
    def write(kind: str, values: Array) -> None:
        io.write_image(paths[kind], Image(values.astype(np.float32, copy=False), image.geometry))

    io.write_labels(paths["labels"], result.labels, image.geometry)
    if "overlay" in paths:
        io.write_image(paths["overlay"], overlay(image, result.labels))
    if result.probabilities is not None:
        write("probabilities", result.probabilities)
    if "bias" in paths and result.bias:
        fitted = image.gray() if result.settings.gray else image
        write("bias", result.bias.field)
        write("corrected", result.bias.corrected(fitted.values))


def _fingerprint(job: Job) -> str:
    """Return a digest of what decides the outputs, with files known by their size and date."""
    states = [(s.st_size, s.st_mtime_ns) for s in (f.stat() for f in job.inputs if f.exists())]
    request = replace(job.request, overwrite=False, resume=False)
    facts = __version__, asdict(request), identity(job.inputs), states
    return sha256(json.dumps(facts).encode()).hexdigest()


def _finished(job: Job, fingerprint: str) -> dict[str, Any] | None:
    """Return the report of an earlier run of this very job, if all its outputs followed it."""
    record = report_path(job.prefix)
    report = read_record(record)
    same = report.get("fingerprint") == fingerprint
    whole = same and all(
        path.exists() and path.stat().st_mtime_ns >= record.stat().st_mtime_ns
        for path in _recorded(job.prefix, report)
    )
    return report if whole else None


def _recorded(prefix: Path, report: dict[str, Any]) -> list[Path]:
    """Return the outputs that a report lists."""
    outputs = report.get("outputs", {})
    return [Path(f"{prefix}_{k}{suffix(outputs[k])}") for k in OUTPUT_KINDS if k in outputs]
