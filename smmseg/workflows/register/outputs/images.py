"""The images that `register` writes: registered copies, and those made from all of them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from smmseg import io
from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Image
from smmseg.io.raster import filled
from smmseg.io.reprojection import Reprojection, to_map
from smmseg.io.writing import write_raster
from smmseg.metadata import Metadata
from smmseg.parallel import thread_map
from smmseg.registration.preprocess.spaces import physical_spaces
from smmseg.tiling import Box
from smmseg.transforms import Transform
from smmseg.transforms.matrices import mapped
from smmseg.transforms.resampling import covered
from smmseg.transforms.windows import from_part
from smmseg.workflows.apply.contents import Streamed, with_palette
from smmseg.workflows.apply.moving import write_parts
from smmseg.workflows.register.inputs.members import Ensemble, File
from smmseg.workflows.register.outputs.outcome import Outcome

SLAB = 2**17  # The points whose Jacobians are held at a time.


def write_registered(file: File, outcome: Outcome, path: Path) -> None:
    """Write a file's images on the grid of the outputs."""
    outcome.moving[file].write(path)


def write_repositioned(file: File, outcome: Outcome, path: Path) -> None:
    """Write a file's pixels as they are, with its position corrected."""
    contents, transform = file.contents, outcome.after[file.members.start]
    geometry = _repositioned(contents.geometry, outcome.ensemble.grid, transform)
    indexed = with_palette(file.path, contents)
    contents, labels = indexed or contents, indexed is not None
    if isinstance(contents, Streamed):
        write_parts(path, replace(contents.layout, geometry=geometry), contents.read, labels=labels)
    else:
        write_raster(path, replace(contents.frames.source, geometry=geometry), labels=labels)


def check_repositionable(ensemble: Ensemble) -> None:
    """Refuse an ensemble whose files could not say where they were found to lie."""
    if not (ensemble.grid.on_map or ensemble.grid.in_world_space):
        raise InputError("--position-only needs a reference that is georeferenced, or a scan")
    for file in (file for file in ensemble.files if len(file.members) > 1):
        raise InputError(f"{file.path}: its frames or bands cannot each have their own position")


def _repositioned(own: Geometry, grid: Geometry, transform: Transform) -> Geometry:
    if grid.in_world_space:
        world = np.linalg.solve(transform.matrix, own.index_to_point)
        return replace(own, world=world, placement=None)
    if isinstance(transform.steps[-1], Reprojection):  # It stays in its own coordinate system.
        grid, transform = own, transform @ transform.steps[-1].inverse()
    assert grid.placement
    matrix = to_map(grid).matrix @ np.linalg.solve(transform.matrix, own.index_to_point)
    linear = matrix[:2, :2]  # GDAL takes any rounding for a turn, and many tools refuse those.
    linear[np.abs(linear) < 1e-12 * np.abs(linear).max()] = 0
    placed = own if own.on_map else replace(grid, shape=own.shape)
    return replace(placed, placement=replace(grid.placement, matrix=matrix))


def mean_layout(ensemble: Ensemble) -> io.Layout:
    """Return the layout of the mean: colour in its own type, otherwise floats."""
    pixels = [_first_pixel(file, 0) for file in ensemble.files]
    dtype = np.result_type(*(pixel.values for pixel in pixels))
    if all(pixel.colour for pixel in pixels):
        return io.Layout(ensemble.grid, 3, dtype, colour=True)
    channels, *others = {len(pixel.values) for pixel in pixels}
    return io.Layout(ensemble.grid, 1 if others else channels, np.result_type(dtype, np.float32))


def write_mean(outcome: Outcome, path: Path) -> None:
    """Write the mean of the images that registered, over those that cover each pixel."""
    layout, entries = mean_layout(outcome.ensemble), outcome.record.images
    images = [i for i, entry in enumerate(entries) if entry.ok] or [outcome.ensemble.anchor]
    unfilled = replace(outcome, sampling=replace(outcome.sampling, fill=None))

    def mean(_: int, box: Box) -> Image:
        grid = outcome.grid.cropped(box)
        total, count = np.zeros((layout.channels, *grid.shape)), np.zeros(grid.shape, np.int32)
        for image in images:
            moved = unfilled.moved(image, box)
            total += filled(moved if len(moved.values) == layout.channels else moved.gray())
            count += covered(moved)
        total /= np.maximum(count, 1)
        values = total if np.dtype(layout.dtype).kind == "f" else np.rint(total)
        return Image(values.astype(layout.dtype), grid, count > 0, layout.colour)

    write_parts(path, replace(layout, geometry=outcome.grid), mean)


def merged_layout(ensemble: Ensemble, colour: bool) -> io.Layout:
    """Return the layout of one file of every image's bands, named after their files."""
    pixels = {member: _first_pixel(member.file, member.index) for member in ensemble.members}
    stems = [member.stem for member, pixel in pixels.items() for _ in pixel.values]
    if colour and len(stems) != 3:
        raise InputError(f"--merge rgb needs three bands, red first, and these are {len(stems)}")
    metadata = Metadata.stacked([*pixels.values()])
    named = zip(metadata.bands, stems, strict=True)
    metadata = replace(metadata, bands=tuple(replace(b, name=b.name or stem) for b, stem in named))
    dtype = np.result_type(*(pixel.values for pixel in pixels.values()))
    return io.Layout(ensemble.grid, len(stems), dtype, colour=colour, metadata=metadata)


def _first_pixel(file: File, index: int) -> Image:
    return file.contents.read(index, (slice(0, 1),) * len(file.contents.geometry.shape))


def write_merged(colour: bool, outcome: Outcome, path: Path) -> None:
    """Write all the images as the bands of one, which has data where all of them do."""
    layout = merged_layout(outcome.ensemble, colour)

    def merged(_: int, box: Box) -> Image:
        parts = [outcome.moved(image, box) for image in range(len(outcome.after))]
        values = np.concatenate([part.values for part in parts], dtype=layout.dtype)
        valid = np.all([covered(part) for part in parts], axis=0)
        return Image(values, parts[0].geometry, valid, colour)

    write_parts(path, replace(layout, geometry=outcome.grid), merged)


def write_jacobian(file: File, outcome: Outcome, path: Path) -> None:
    """Write, at each pixel, the area or volume in a file's image over that in the reference."""
    grid, transforms = outcome.grid, outcome.moving[file].transforms
    ours, theirs = np.linalg.det(physical_spaces([grid, file.contents.geometry]))

    def determinants(index: int, box: Box) -> Image:
        part = grid.cropped(box)
        transform = transforms[index] @ from_part(grid, box)
        values = np.empty(part.shape, np.float32)

        def compute(start: int) -> None:
            flat = np.arange(start, min(start + SLAB, values.size))
            points = mapped(part.index_to_point, np.array(np.unravel_index(flat, part.shape)))
            values.flat[flat] = np.abs(np.linalg.det(transform.jacobian(points.T))) * theirs / ours

        thread_map(compute, range(0, values.size, SLAB))
        return Image(values[None], part)

    write_parts(path, io.Layout(grid, 1, np.float32, len(transforms)), determinants)
