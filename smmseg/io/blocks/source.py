"""Read an image a part at a time, so that it need not fit in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.io.blocks.boxes import bounded, boxes
from smmseg.io.failures import naming_the_file
from smmseg.io.limits import Budget
from smmseg.io.names import AnyPath
from smmseg.io.raster import Layout, Regions, filled, stacked
from smmseg.io.reading import decoded, is_grey, label_frames, open_regions, usable
from smmseg.tiling import Box

_BUDGET = Budget(series=True)


@dataclass(frozen=True, eq=False)
class Source:
    """An open image. It can be sent to another process, which opens the file again.

    Attributes:
        path: Its file or folder.
        layout: What `read` gives: the grid, channels, data type, frames and metadata.
        chunks: The shape of its stored tiles or strips, or None if it had to be decoded whole.
        labels: Whether it is read as `read_labels` does.
    """

    path: Path
    layout: Layout
    chunks: tuple[int, ...] | None
    labels: bool = False

    @property
    def geometry(self) -> Geometry:
        """The whole grid."""
        return self.layout.geometry

    def boxes(self, pixels: int | None = None) -> list[Box]:
        """Return boxes of about this many pixels that cover the grid and split no stored tile."""
        return boxes(replace(self.layout, frames=1), self.chunks, pixels)

    def read(self, box: Sequence[slice] | None = None, frame: int = 0) -> Image:
        """Return the pixels in one slice for each axis, still at their place in the world."""
        box = bounded(box or self.geometry.whole, self.geometry.shape)
        frame, grid = range(self.layout.frames)[frame], tuple(p.stop - p.start for p in box)
        with naming_the_file(self.path):
            _BUDGET.admit(1, self.layout.channels, grid, self.layout.dtype)
            part = self._regions.part(box, slice(frame, frame + 1))
            image = usable(part, grey=part.colour and not self.layout.colour).frame(0)
        return replace(image, values=filled(image)) if self.labels else image

    def overview(self, step: int | Sequence[int], frame: int = 0) -> Image:
        """Return the mean of the valid pixels in each cell of `step` along every axis.

        Index i of the result is at step * i + (step - 1) / 2 in the whole grid. A cell is valid if
        at least half of its pixels are.
        """
        steps = tuple(np.broadcast_to(step, len(self.geometry.shape)).tolist())
        geometry, layout = self.geometry.coarser(steps), self.layout
        means = np.zeros((layout.channels, *geometry.shape), np.result_type(layout.dtype, "f4"))
        found, sizes = np.zeros((2, *geometry.shape), np.float32)
        for box in self.boxes():
            part = self.read(box, frame)
            spans = zip(box, steps, strict=True)
            cells: Any = (..., *(slice(p.start // n, -(-p.stop // n)) for p, n in spans))
            everywhere = np.broadcast_to(True, part.geometry.shape)
            valid = everywhere if part.valid is None else part.valid
            for sums, values in ((means, filled(part)), (found, valid), (sizes, everywhere)):
                sums[cells] += _summed(values, box, steps, sums.dtype)
        means /= np.maximum(found, 1)
        overview = Image(means, geometry, None, layout.colour, layout.metadata)
        return overview.masked(2 * found >= sizes)

    @cached_property
    def _regions(self) -> Regions:
        return _opened(self.path, self.labels)

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.path.absolute(), self.layout, self.chunks, self.labels)


def open_image(path: AnyPath, *, labels: bool = False) -> Source:
    """Open an image of any size. TIFF, GDAL's formats and Zarr are decoded only as they are read.

    Args:
        path: A file in any format of docs/formats.md.
        labels: Read the stored numbers of a label map, as `read_labels` does.

    Examples:
        >>> from smmseg import write_image
        >>> write_image("scene.tif", np.ones((200, 300), np.uint16))
        >>> source = open_image("scene.tif")
        >>> source.read(np.s_[:20, 100:]).values.shape, source.overview(10).values.shape
        ((1, 20, 200), (1, 20, 30))
    """
    with naming_the_file(path):
        regions = _opened(path, labels)
        stored = regions.layout
        corner = [slice(0, 1)] * len(stored.geometry.shape)
        _BUDGET.admit(stored.frames, stored.channels, (1,), stored.dtype)
        parts = (regions.part(box) for box in boxes(stored, regions.chunks))
        grey = stored.colour and all(map(is_grey, parts))
        pixel = usable(regions.part(corner, slice(0, 1)), grey=grey)
    layout = replace(pixel.layout, geometry=stored.geometry, frames=stored.frames)
    source = Source(Path(path), layout, regions.chunks, labels)
    vars(source)["_regions"] = regions
    return source


def _opened(path: AnyPath, labels: bool) -> Regions:
    regions = open_regions(path, _BUDGET, labels=labels)
    layout = regions.layout
    if not labels or (layout.channels == 1 and np.dtype(layout.dtype).kind in "bui"):
        return regions
    # Colours are numbered, and floats given a type, over the whole picture.
    return stacked(label_frames(decoded(regions, _BUDGET)))


def _summed(values: Array, box: Box, steps: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """Return the sums over each cell that a box touches, along the last axes."""
    for axis, (part, step) in enumerate(zip(box, steps, strict=True), -len(box)):
        starts = np.arange(-(part.start % step), part.stop - part.start, step).clip(0)
        values = np.add.reduceat(values, starts, axis, dtype)
    return values
