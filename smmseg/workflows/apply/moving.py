"""Write a file's images on another grid: at once or, if either grid is large, by blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from smmseg import io
from smmseg.geometry import Geometry
from smmseg.image import Image
from smmseg.io.formats.pictures import PNG
from smmseg.io.limits import require_memory
from smmseg.io.raster import stacked
from smmseg.io.writing import write_raster
from smmseg.parallel import thread_map
from smmseg.tiling import Box
from smmseg.transforms import Transform, resample
from smmseg.transforms.matrices import magnification
from smmseg.transforms.resampling import Interpolation
from smmseg.transforms.windows import box_around, from_part, lattice
from smmseg.workflows.apply.contents import Contents, Held, Streamed, is_large

BLOCK = 2**21  # The pixels that are read or written at a time.
COPIES = 3  # Of a result that is written at once: its images, their stack, and the encoder's.
MARGIN = 16  # Around those that a block reads: the reach of a cubic spline, or of a warp's bend.


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How pixels are taken. See `resample`.

    Attributes:
        labels: Whether the result is written as a label map.
    """

    interpolation: Interpolation = "linear"
    fill: float | None = None
    labels: bool = False


@dataclass(frozen=True, eq=False)
class Moving:
    """A file's images on their way to a grid.

    Attributes:
        contents: The images.
        transforms: For each, the map from points of `grid` to its own.
        grid: That of the result.
        sampling: How pixels are taken.
    """

    contents: Contents
    transforms: Sequence[Transform]
    grid: Geometry
    sampling: Sampling

    def part(self, index: int, box: Box) -> Image:
        """Return one image in a box of the grid, reading no more of the file than that needs."""
        source, onto, transform = self.contents.geometry, self.grid, self.transforms[index]
        window = source.whole
        if box != onto.whole or isinstance(self.contents, Streamed):
            onto, transform = onto.cropped(box), transform @ from_part(onto, box)
            window = box_around(transform.map(lattice(onto)), source, MARGIN)
            transform = from_part(source, window).inverse() @ transform
        image = self.contents.read(index, window)
        copied = _is_copy(transform, image.geometry, onto)
        return resample(
            image,
            transform,
            onto,
            interpolation="nearest" if copied else self.sampling.interpolation,
            fill=self.sampling.fill,
        )

    def write(self, path: Path) -> None:
        """Write all the images as one file, laid out and described as theirs was."""
        contents, layout = self.contents, moved_layout(self.contents, self.grid)
        if isinstance(contents, Held) and _bands_differ_in_gaps(contents):
            bands = contents.apart().conformed(contents.geometry, path)
            replace(self, contents=bands, transforms=[*self.transforms] * bands.count).write(path)
        elif isinstance(contents, Held) and contents.frames.kind != "frame":
            _require_room(layout)
            moved = thread_map(lambda i: self.part(i, self.grid.whole), range(contents.count))
            io.write_frames(path, moved, contents.frames)
        else:
            shrink = max(1, magnification(self.transforms[0].matrix)) ** len(self.grid.shape)
            pixels = int(BLOCK / shrink) if isinstance(contents, Streamed) else None
            labels = self.sampling.labels and layout.channels == 1
            write_parts(path, layout, self.part, pixels=pixels, labels=labels)


def write_parts(
    path: Path,
    layout: io.Layout,
    part: Callable[[int, Box], Image],
    *,
    pixels: int | None = None,
    labels: bool = False,
) -> None:
    """Write an image whose pixels come from a function of a frame and a box.

    It goes by blocks if the grid is large, or if their number of `pixels` is given.
    """
    grid, frames = layout.geometry, range(layout.frames)
    if pixels or is_large(grid):
        with io.create_image(path, layout, labels=labels) as sink:
            for frame, box in product(frames, sink.boxes(pixels or BLOCK)):
                sink.write(box, part(frame, box), frame)
    else:
        _require_room(layout)
        raster = stacked(thread_map(lambda frame: part(frame, grid.whole), frames))
        write_raster(path, replace(raster, geometry=grid, metadata=layout.metadata), labels=labels)


def moved_layout(contents: Contents, grid: Geometry) -> io.Layout:
    """Return the layout of a file once its images are on a grid."""
    if len(contents.layout.geometry.shape) > len(grid.shape):  # Its pages move one by one.
        grid = Geometry((contents.count, *grid.shape), (1, *grid.spacing), header=grid.header)
    return replace(contents.layout, geometry=grid)


def output_suffix(layout: io.Layout) -> str:
    """Return the suffix that keeps values and position, in the family of the grid if possible."""
    return (io.label_suffix if PNG.holds(layout) else io.float_suffix)(layout.geometry)


def _require_room(layout: io.Layout) -> None:
    """Refuse a result that will not fit, as a long series on a fine grid may not."""
    require_memory(COPIES * layout.nbytes, "the moved pixels")


def _is_copy(transform: Transform, source: Geometry, onto: Geometry) -> bool:
    """Whether pixels fall on pixels, as the reference's own do, so that none need be rounded."""
    in_indices = np.linalg.solve(source.index_to_point, transform.matrix @ onto.index_to_point)
    whole = np.abs(in_indices - np.rint(in_indices)).max() < 1e-9
    return bool(transform.is_matrix and whole)


def _bands_differ_in_gaps(contents: Held) -> bool:
    """Whether moving the bands as one would drop values of one where another has none."""
    source = contents.frames.source
    if contents.frames.kind != "frame" or contents.count > 1 or not contents.has_gaps:
        return False
    known = np.isfinite(source.values[0]) & (True if source.valid is None else source.valid[0])
    return not source.paged and bool((known != known[:1]).any())
