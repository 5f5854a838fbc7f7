"""One `apply` job: carry stored transforms over to images, label maps and points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from smmseg import io
from smmseg.errors import InputError, OutputError, SettingsError
from smmseg.image import Array
from smmseg.io.formats.registry import FORMATS, identify
from smmseg.io.names import suffix
from smmseg.io.records.points import Points, holds_points, read_points, write_points
from smmseg.io.records.reports import Origin, write_record
from smmseg.io.records.transforms import Entry
from smmseg.io.records.whole_transforms import Stored
from smmseg.io.writing import format_for, narrowed
from smmseg.metrics.labels import has_background, looks_like_labels
from smmseg.transforms.resampling import Interpolation, check_fill
from smmseg.workflows.apply.contents import Contents, Held, open_contents, with_palette
from smmseg.workflows.apply.lookup import choices, named_entries, own_entries
from smmseg.workflows.apply.moving import Moving, Sampling, moved_layout, output_suffix
from smmseg.workflows.apply.route import Leg, Route
from smmseg.workflows.paths.destination import Destination, identity, names_a_file
from smmseg.workflows.paths.names import distinct_stems


@dataclass(frozen=True, kw_only=True)
class ApplyJob:
    """What to move, and how.

    Attributes:
        transforms: Files written by `register`. The reference of each goes on through the next.
        sources: The images and CSV files of points to move.
        output: A folder or, for one source, the name of a file.
        like: The registered image whose transform to use. The default is each source itself.
        via: For each further file, the image in it that lies as the last reference does. The
            default is that reference itself.
        frame: If a file of frames was registered, the one whose transform to use, from 1.
        labels: Whether the sources are label maps. By default their values decide.
        interpolation: The default is nearest for a label map, and otherwise linear.
        fill: The value for pixels that a source does not cover.
        inverse: Go from the last reference's grid to the registered image's.
        overwrite: Replace a result that came from other input.
    """

    transforms: Sequence[Path]
    sources: Sequence[Path]
    output: Path
    like: Path | None = None
    via: Sequence[Path] = ()
    frame: int | None = None
    labels: bool | None = None
    interpolation: Interpolation | None = None
    fill: float | None = None
    inverse: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.labels and self.interpolation not in (None, "nearest"):
            raise SettingsError(f"--interpolation {self.interpolation} would invent labels")
        if len(self.via) >= len(self.transforms):
            raise SettingsError("give no more than one --via for each --then")
        if self.names_output and len(self.sources) > 1:
            raise OutputError(f"{self.output}: one file cannot hold several; give -o a folder")
        if self.names_output and holds_points(self.output) != holds_points(self.sources[0]):
            raise OutputError(f"{self.output}: points are written as .csv, and images are not")

    @property
    def names_output(self) -> bool:
        """Whether `output` is meant as a file."""
        return names_a_file(self.output) or holds_points(self.output)


@dataclass(frozen=True)
class Applied:
    """One source that was moved.

    Attributes:
        source: Its file.
        path: The file that was written.
        entries: Those whose transforms were used, and their references.
        guessed_labels: Whether only its values said that it is a label map.
    """

    source: Path
    path: Path
    entries: Sequence[Entry]
    guessed_labels: bool = False


def apply_files(job: ApplyJob) -> Iterator[Applied]:
    """Find the transform of every source, and then move and write one at a time."""
    chain = [Stored.read(path) for path in job.transforms]
    routes = [_route(job, chain, source) for source in job.sources]
    for source, stem, route in zip(job.sources, distinct_stems(job.sources), routes, strict=True):
        yield (_move_points if holds_points(source) else _move_image)(job, source, stem, route)


def _route(job: ApplyJob, chain: Sequence[Stored], source: Path) -> Route:
    first, *others = chain
    if job.like:
        entries = named_entries(first, job.like)
    elif holds_points(source):
        raise InputError(f"say with --as which image {source} belongs to: {choices(first)}")
    else:
        entries = own_entries(first, source, inverse=job.inverse)
    chosen = [entry for entry in entries if job.frame in (None, entry.frame)]
    if not chosen:
        raise InputError(f"{first.path} has no frame {job.frame} of {entries[0].path}")
    legs = [Leg(first, chosen if chosen[0].frame else chosen[:1])]
    for stored, via in zip_longest(others, job.via):
        legs.append(legs[-1].followed_by(stored, via))
    return Route(legs, job.inverse)


def _move_image(job: ApplyJob, source: Path, stem: str, route: Route) -> Applied:
    contents, labels = _open(job, source)
    if labels and job.names_output and isinstance(contents, Held):
        contents = _fitted_to(job.output, contents)
    sampling = _sampling(job, contents, route, labels=labels)
    contents = _as_registered(contents, source, route.legs[0])
    contents, transforms = route.to_source(contents, source, any_grid=job.like is not None)

    layout = moved_layout(contents, route.grid)
    destination = _destination(job, source, stem, route, output_suffix(layout))
    path = destination.files[0]
    format_for(path, layout, sampling.labels)
    check_fill(job.fill, layout.dtype)
    destination.check()
    transforms *= contents.count // len(transforms)
    with destination.staging() as stage:
        _note_origin(destination, stage)
        Moving(contents, transforms, route.grid, sampling).write(stage / path.name)
    return Applied(source, path, route.entries, labels and not (job.labels or job.interpolation))


def _open(job: ApplyJob, source: Path) -> tuple[Contents, bool]:
    """Return a source, as its stored numbers if it is a label map, and whether it is one."""
    contents = open_contents(source, labels=bool(job.labels))
    if job.labels is not None or job.interpolation in ("linear", "cubic") or identify(source).lossy:
        return contents, bool(job.labels)
    if looks_like_labels(contents.sample, len(contents.geometry.shape)):
        return open_contents(source, labels=True), True
    indexed = with_palette(source, contents)
    return indexed or contents, indexed is not None


def _fitted_to(output: Path, labels: Held) -> Held:
    """Return whole numbers in a narrower type if the format that is asked for lacks their own."""
    named = (format for format in FORMATS if suffix(output) in format.suffixes)
    if all(format.holds(labels.layout) for format in named):
        return labels
    source = labels.frames.source
    numbers = source.filled(0)
    whole = np.isfinite(numbers).all() and np.array_equal(numbers, np.rint(numbers))
    return Held.of(replace(source, values=narrowed(numbers))) if whole else labels


def _sampling(job: ApplyJob, contents: Contents, route: Route, *, labels: bool) -> Sampling:
    """Outside a label map is its background, 0, unless it or a map has a mark for missing.

    What only looks like a label map may be a coarse measurement, to which a 0 must not be added.
    """
    if not labels:
        return Sampling(interpolation=job.interpolation or "linear", fill=job.fill)
    metadata = contents.layout.metadata
    marked = route.grid.on_map or metadata.nodata is not None or contents.has_gaps
    background = job.labels or metadata.palette or has_background(contents.sample)
    fill = 0 if job.fill is None and background and not marked else job.fill
    return Sampling(interpolation="nearest", fill=fill, labels=True)


def _as_registered(contents: Contents, source: Path, leg: Leg) -> Contents:
    """Return a source in as many images as there are transforms, or in any number for one."""
    count, flat = len(leg.entries), len(contents.geometry.shape) > len(leg.start.shape)
    if count > 1 or flat:
        contents = contents.apart()
    if count not in (1, contents.count):
        raise InputError(
            f"{leg.entries[0].path} has a transform for each of {count} frames, and {source} has "
            f"{contents.count}; choose one transform with --frame"
        )
    return contents


def _move_points(job: ApplyJob, source: Path, stem: str, route: Route) -> Applied:
    points = read_points(source, route.from_reference[0].dims)
    destination = _destination(job, source, stem, route, ".csv")
    destination.check()
    coordinates, frames = points.coordinates, _frames_of(points, route.legs[0])
    known = np.isfinite(coordinates).all(axis=1)
    coordinates[~known] = np.nan
    for frame in np.unique(frames[known]):
        transform, rows = route.from_reference[frame], known & (frames == frame)
        coordinates[rows] = (transform if job.inverse else transform.inverse())(coordinates[rows])
    with destination.staging() as stage:
        _note_origin(destination, stage)
        write_points(stage / destination.files[0].name, points.moved_to(coordinates))
    return Applied(source, destination.files[0], route.entries)


def _frames_of(points: Points, leg: Leg) -> Array:
    """Return which of the leg's transforms each point follows."""
    count = len(leg.entries)
    if count == 1:
        return np.zeros(len(points.rows), int)
    if not (points.has("frame") and np.isin(points.numbers("frame"), range(1, count + 1)).all()):
        raise InputError(
            f"{leg.entries[0].path} has a transform for each frame; give {points.path} a column "
            f"`frame` with numbers from 1 to {count}, or choose one transform with --frame"
        )
    return np.asarray(points.numbers("frame") - 1, int)


def _destination(job: ApplyJob, source: Path, stem: str, route: Route, ending: str) -> Destination:
    named = filter(None, [*job.sources, job.like, *job.via])
    inputs = [file for path in named for file in io.source_files(path)]
    inputs += [file for leg in route.legs for file in leg.stored.files]
    if job.names_output:
        return Destination([job.output], inputs)
    name = f"{stem}_on_{io.stem(route.goal.path)}{f'_{job.frame}' if job.frame else ''}"
    path, record = (job.output / (name + end) for end in (ending, ".json"))
    way = f"{'to' if job.inverse else 'as'} {route.entries[0].name}"
    return Destination(
        [path], inputs, record, [*identity([source, *job.transforms]), way], job.overwrite
    )


def _note_origin(destination: Destination, stage: Path) -> None:
    if record := destination.record:
        write_record(stage / record.name, Origin(list(destination.sources)))
