"""One `apply` job: carry a stored transform over to another image or a label map."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from smmseg import io
from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Image
from smmseg.io.records.reports import Origin, write_record
from smmseg.io.records.transforms import Entry, TransformFile, closest_path, read_transforms
from smmseg.metrics.labels import looks_like_labels
from smmseg.parallel import thread_map
from smmseg.transforms import Transform, resample
from smmseg.workflows.paths.destination import Destination, identity, names_a_file


@dataclass(frozen=True, kw_only=True)
class ApplyJob:
    """What to move, and how.

    Attributes:
        transforms: A file written by `register`.
        image: The image to move.
        output: A folder, or the name of an image file.
        like: The registered image whose transform to use. The default is `image` itself.
        frame: If that is a file of frames, the one whose transform to use, from 1.
        labels: Whether `image` is a label map, whose numbers must be kept.
        inverse: Go from the reference's grid to the registered image's.
        overwrite: Replace a result that came from other input.
    """

    transforms: Path
    image: Path
    output: Path
    like: Path | None = None
    frame: int | None = None
    labels: bool = False
    inverse: bool = False
    overwrite: bool = False


@dataclass(frozen=True)
class Applied:
    """The file that was written, and the entries whose transforms were used."""

    path: Path
    entries: Sequence[Entry]


def apply_file(job: ApplyJob) -> Applied:
    """Resample one image, or each frame of a file, and write the result."""
    stored = read_transforms(job.transforms)
    entries = _entries(job, stored)
    onto = entries[0] if job.inverse else stored.reference
    frames = _read_frames(job, entries) if len(entries) > 1 else None
    read = io.read_labels if job.labels else io.read_image
    images = frames.images if frames else [read(job.image)]

    # The file's format must hold the grid, and unless it is one label map, the values as they are.
    content = (
        frames.source.frame(0) if frames else replace(images[0], geometry=stored.geometry(onto))
    )
    held = content.geometry if job.labels and not frames else content
    destination = _destination(job, entries[0], onto, io.image_suffix(held))
    path = destination.files[0]
    io.check_format(path, held, job.labels)
    destination.check()

    move = _backward if job.inverse else _forward
    moved = thread_map(lambda pair: move(job, stored, *pair), zip(images, entries, strict=True))
    with destination.staging() as stage:
        if record := destination.record:
            write_record(stage / record.name, Origin(list(destination.sources)))
        if frames:
            io.write_frames(stage / path.name, moved, frames)
        elif job.labels:
            io.write_labels(stage / path.name, moved[0].values[0], moved[0].geometry)
        else:
            io.write_image(stage / path.name, moved[0])
    return Applied(path, entries)


def holds_labels(path: Path) -> bool:
    """Return whether a file is plainly a label map, which interpolation would corrupt."""
    try:
        frames = io.read_label_series(path)
    except InputError:
        return False
    return looks_like_labels(np.concatenate([frame.values for frame in frames]))


def _entries(job: ApplyJob, stored: TransformFile) -> list[Entry]:
    """Return the image whose transform is meant, or all the frames of a file."""
    wanted, paths = job.like or job.image, [entry.path for entry in stored.images]
    path = closest_path(str(wanted.absolute()), paths)
    if path is None and (job.like or job.inverse):
        path = next((entry.path for entry in stored.images if entry.output == wanted.name), None)
    if path is None:
        known = list(dict.fromkeys(paths))
        raise InputError(
            f"{wanted} is not in {job.transforms}; say with --as whose transform to use: "
            + ", ".join(known[:8] + ["..."] * (len(known) > 8))
        )
    entries = [entry for entry in stored.entries(path) if job.frame in (None, entry.frame)]
    if not entries:
        raise InputError(f"{job.transforms} has no frame {job.frame} of {path}")
    return entries if entries[0].frame else entries[:1]


def _read_frames(job: ApplyJob, entries: Sequence[Entry]) -> io.Frames:
    frames = io.read_frames(job.image)
    if len(frames.images) != len(entries):
        raise InputError(
            f"{entries[0].path} has a transform for each of {len(entries)} frames, and "
            f"{job.image} has {len(frames.images)}; choose one transform with --frame"
        )
    return frames


def _destination(job: ApplyJob, entry: Entry, onto: Entry, suffix: str) -> Destination:
    named = filter(None, [job.transforms, job.image, job.like])
    inputs = [file for path in named for file in io.source_files(path)]
    if names_a_file(job.output):
        return Destination([job.output], inputs)
    frame = f"_{job.frame}" if job.frame else ""
    stem = f"{io.stem(job.image)}_on_{io.stem(onto.path)}{frame}"
    path, record = (job.output / (stem + ending) for ending in (suffix, ".json"))
    route = f"{'to' if job.inverse else 'as'} {entry.name}"
    sources = [*identity([job.image, job.transforms]), route]
    return Destination([path], inputs, record, sources, job.overwrite)


def _forward(job: ApplyJob, stored: TransformFile, image: Image, entry: Entry) -> Image:
    """Take an image from an entry's grid to that of the registered images."""
    image = _placed(job, image, stored.geometry(entry))
    moved = resample(image, entry.transform, stored.geometry(stored.reference), job.labels)
    return moved.cropped(stored.box)


def _backward(job: ApplyJob, stored: TransformFile, image: Image, entry: Entry) -> Image:
    """Take an image from the reference's grid, whole or cropped, to an entry's."""
    reference, transform = stored.geometry(stored.reference), entry.transform.inverse()
    cropped = reference.cropped(stored.box)
    if image.geometry.shape == cropped.shape:
        shift = np.eye(transform.dims + 1)
        shift[:-1, -1] = [-part.start for part in stored.box]
        to_index = Transform(reference.index_to_point).inverse()
        transform = Transform(cropped.index_to_point @ shift) @ to_index @ transform
        reference = cropped
    return resample(_placed(job, image, reference), transform, stored.geometry(entry), job.labels)


def _placed(job: ApplyJob, image: Image, grid: Geometry) -> Image:
    """Return the image on the grid that the transform starts from.

    In world space any grid will do. But an image that was recognised only by its name must be on
    the stored grid, or it is a namesake.
    """
    if job.like and grid.in_world_space and image.geometry.in_world_space:
        with suppress(InputError):
            return io.conform(image, grid)
        return image
    return io.conform(image, grid, job.image)
