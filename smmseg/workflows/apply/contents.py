"""The pixels of a file that is to be moved: held in memory or, if it is large, read in parts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, prod
from pathlib import Path

import numpy as np

from smmseg import io
from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.io.failures import naming_the_file
from smmseg.io.formats.registry import identify
from smmseg.io.frames import taken_apart
from smmseg.io.limits import Budget
from smmseg.io.raster import Raster
from smmseg.io.reading import decoded, open_regions, valid_frames
from smmseg.tiling import Box
from smmseg.transforms import Transform
from smmseg.transforms.windows import from_coarser

LARGE = {2: 2**25, 3: 2**27}  # Pixels, by the number of axes. More go by overviews and blocks.
OVERVIEW = {2: 2**22, 3: 2**24}


@dataclass(frozen=True, eq=False)
class View:
    """An image that stands in for a file's.

    Attributes:
        image: Its pixels.
        to_file: From its points to those of the file.
        step: How many of the file's pixels one of its own spans.
    """

    image: Image
    to_file: Transform
    step: int = 1

    def to(self, other: View, transform: Transform) -> Transform:
        """Return a transform between the points of two files as one between their views'."""
        return other.to_file.inverse() @ transform @ self.to_file


@dataclass(frozen=True, eq=False)
class Held:
    """A file in memory, as one image or several. See `open_contents`."""

    frames: io.Frames

    @classmethod
    def of(cls, raster: Raster) -> Held:
        """Return a file's pixels as one image for each of its times."""
        return cls(io.Frames(valid_frames(raster), "frame", raster))

    @property
    def count(self) -> int:
        """The number of images."""
        return len(self.frames.images)

    @property
    def geometry(self) -> Geometry:
        """The grid of each image."""
        return self.frames.images[0].geometry

    @property
    def layout(self) -> io.Layout:
        """The whole file's."""
        return self.frames.source.layout

    @property
    def sample(self) -> Array:
        """Values that are typical of the file, with the axes of the grid last."""
        return self.frames.source.values

    @property
    def has_gaps(self) -> bool:
        """Whether any pixel is missing."""
        return any(image.valid is not None for image in self.frames.images)

    def read(self, index: int, box: Box) -> Image:
        """Return a part of one image."""
        image = self.frames.images[index]
        return image if box == self.geometry.whole else image.cropped(box)

    def view(self, index: int) -> View:
        """Return one image whole."""
        return View(self.frames.images[index], Transform.identity(len(self.geometry.shape)))

    def apart(self) -> Held:
        """Return the file taken apart along time, or else into its pages or bands."""
        return Held(taken_apart(self.frames.source))

    def conformed(self, grid: Geometry, name: object) -> Held:
        """Return the images on a grid of the same pixels. See `io.conform`."""
        images = [io.conform(image, grid, name) for image in self.frames.images]
        return Held(replace(self.frames, images=images))


@dataclass(frozen=True, eq=False)
class Streamed:
    """A large file, which stays on disk. It has the methods of `Held`."""

    source: io.Source

    @property
    def count(self) -> int:
        return self.layout.frames

    @property
    def geometry(self) -> Geometry:
        return self.source.geometry

    @property
    def layout(self) -> io.Layout:
        return self.source.layout

    @cached_property
    def sample(self) -> Array:
        """The busiest of a few parts, since the corners of a large image are often empty."""
        boxes = self.source.boxes(2**18)
        parts = (self.source.read(box).values for box in boxes[:: ceil(len(boxes) / 23)])
        return max(parts, key=lambda values: np.count_nonzero(np.diff(values)))

    @property
    def has_gaps(self) -> bool:
        return any(self.source.read(box).valid is not None for box in self.source.boxes())

    def read(self, index: int, box: Box) -> Image:
        return self.source.read(box, index)

    def view(self, index: int) -> View:
        """Return an overview of one image."""
        shape = self.geometry.shape
        step = ceil((prod(shape) / OVERVIEW[len(shape)]) ** (1 / len(shape)))
        return View(self.source.overview(step, index), from_coarser(self.geometry, step), step)

    def apart(self) -> Held:
        """Return its frames, pages or bands, which must fit in memory."""
        return Held(io.read_frames(self.source.path, labels=self.source.labels))

    def conformed(self, grid: Geometry, name: object) -> Streamed:
        """Return itself, if it is on the grid."""
        blank = np.broadcast_to(np.uint8(0), (1, *self.geometry.shape))
        io.conform(Image(blank, self.geometry), grid, name)
        return self


Contents = Held | Streamed


def is_large(grid: Geometry) -> bool:
    """Whether an image on this grid is read and written by blocks."""
    return prod(grid.shape) > LARGE[len(grid.shape)]


def open_contents(path: Path, *, labels: bool = False) -> Contents:
    """Open a file as one image for each of its times.

    Args:
        path: Any image.
        labels: Read the numbers that it stores, such as a palette's, rather than their appearance.
    """
    budget = Budget(series=True, bands=True)
    with naming_the_file(path):
        regions = open_regions(path, budget, labels=labels)
        layout = regions.layout
        if not (regions.chunks and is_large(layout.geometry)):
            return Held.of(decoded(regions, budget))
    numbers = labels and layout.channels == 1 and np.dtype(layout.dtype).kind in "bui"
    return Streamed(io.open_image(path, labels=numbers))


def with_palette(path: Path, colours: Contents) -> Contents | None:
    """Return a file as the indices of its palette, if that is where its colours came from."""
    if not colours.layout.colour or identify(path).lossy:
        return None
    numbers = open_contents(path, labels=True)
    return numbers if numbers.layout.metadata.palette else None
