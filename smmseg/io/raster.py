"""A file's pixels in the one layout that every format is read into and written from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Protocol, Self

import numpy as np
from numpy.typing import DTypeLike

from smmseg.geometry import Geometry
from smmseg.image import Array, Image, Mask
from smmseg.metadata import Metadata

Admit = Callable[[int, int, tuple[int, ...], DTypeLike], None]
"""Called with a header's frames, channels, grid and data type. It raises to prevent decoding."""

TRUNCATED = "the file is truncated; copy or download it again"
ALL = slice(None)
_HUGE = 1e30  # A nodata value beyond this is a type's limit, which tags often round to six digits.
_ROUNDING = 1e-5

# For each EXIF orientation: the step along stored rows and columns, and whether they then swap.
_ORIENTATIONS = {
    2: (1, -1, False),
    3: (-1, -1, False),
    4: (-1, 1, False),
    5: (1, 1, True),
    6: (-1, 1, True),
    7: (-1, -1, True),
    8: (1, -1, True),
}


@dataclass(frozen=True, eq=False)
class Layout:
    """Everything about a file but its pixels. See `Raster` for the attributes."""

    geometry: Geometry
    channels: int
    dtype: DTypeLike
    frames: int = 1
    colour: bool = False
    metadata: Metadata = field(default_factory=Metadata)

    @property
    def nbytes(self) -> int:
        """The memory that all the values take."""
        values = self.frames * self.channels * prod(self.geometry.shape)
        return values * np.dtype(self.dtype).itemsize


class Regions(Protocol):
    """Pixels that can be fetched a part at a time: from an open file, or from a `Raster`."""

    @property
    def layout(self) -> Layout: ...

    @property
    def chunks(self) -> tuple[int, ...] | None:
        """The shape of the parts that are decoded as one, or None if all is in memory."""

    def part(self, box: Sequence[slice], frames: slice = ALL, channels: slice = ALL) -> "Raster":
        """Return the pixels in one slice for each axis of the grid, with its start and stop."""


@dataclass(frozen=True, eq=False)
class Raster:
    """Everything in one file.

    Attributes:
        values: Shape (frames, channels, *grid).
        geometry: The grid.
        valid: Shape (frames, channels or 1, *grid), or None when every value counts.
        colour: Whether the channels are red, green and blue.
        metadata: What the file says about the values.
        paged: Whether the first grid axis may be separate pictures rather than depth.
    """

    values: Array
    geometry: Geometry
    valid: Mask | None = None
    colour: bool = False
    metadata: Metadata = field(default_factory=Metadata)
    paged: bool = False
    chunks = None

    @classmethod
    def of(cls, image: Image) -> Self:
        """Return an image as a raster of one frame."""
        valid = None if image.valid is None else image.valid[None, None]
        return cls(image.values[None], image.geometry, valid, image.colour, image.metadata)

    @classmethod
    def of_picture(cls, pixels: Array) -> Self:
        """Wrap (rows, columns[, samples]) of grey or RGB, either of which alpha may follow."""
        samples = np.moveaxis(np.atleast_3d(pixels), -1, 0)[None]
        channels = 3 if samples.shape[1] >= 3 else 1
        valid = samples[:, channels:] > 0 if samples.shape[1] > channels else None
        geometry = Geometry(pixels.shape[:2], (1.0, 1.0))
        return cls(samples[:, :channels], geometry, valid, colour=channels == 3)

    @property
    def layout(self) -> Layout:
        """All but the pixels."""
        frames, channels = self.values.shape[:2]
        return Layout(
            self.geometry, channels, self.values.dtype, frames, self.colour, self.metadata
        )

    def part(self, box: Sequence[slice], frames: slice = ALL, channels: slice = ALL) -> Self:
        """Return a view of some of the pixels, still at their place."""
        valid, values = self.valid, self.values[frames, channels, *box]
        if valid is not None:
            valid = valid[frames, channels if valid.shape[1] > 1 else ALL, *box]
        return replace(
            self,
            values=values,
            geometry=self.geometry.cropped(box),
            valid=valid,
            colour=self.colour and values.shape[1] == 3,
            metadata=self.metadata.of_channels(channels),
        )

    def as_picture(self) -> Array:
        """Return the first frame as (rows, columns[, channels]), black where there is no data."""
        pixels = np.moveaxis(self.filled(0)[0], 0, -1)
        return np.ascontiguousarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)

    def frame(self, index: int) -> Image:
        """Return one frame, valid where all of its channels are."""
        image = Image(self.values[index], self.geometry, None, self.colour, self.metadata)
        return image.masked(None if self.valid is None else self.valid[index].all(axis=0)).finite()

    def frames(self) -> list[Image]:
        """Return every frame."""
        return [self.frame(index) for index in range(len(self.values))]

    def filled(self, blank: float) -> Array:
        """Return the values with `blank` where there is no data."""
        if self.valid is None:
            return self.values
        return np.where(self.valid, self.values, self.values.dtype.type(blank))

    def masked(self, valid: Mask) -> Self:
        """Return the raster with no data where `valid` is False."""
        return replace(self, valid=valid if self.valid is None else valid & self.valid)

    def without_nodata(self) -> Self:
        """Return the raster with no data where it holds its nodata value."""
        nodata = self.metadata.nodata
        if nodata is None:
            return self
        if _HUGE < abs(nodata) < np.inf:
            low, high = np.sort([nodata * (1 - _ROUNDING), nodata * (1 + _ROUNDING)])
            return self.masked((self.values < low) | (self.values > high))
        return self.masked(self.values != nodata)

    def rearranged(self, move: Callable[[Array], Array], geometry: Geometry) -> Self:
        """Return the raster with its values and their validity moved alike."""
        valid = None if self.valid is None else move(self.valid)
        return replace(self, values=move(self.values), valid=valid, geometry=geometry)

    def upright(self, orientation: int) -> Self:
        """Return the raster as a viewer shows it, given its EXIF or TIFF orientation."""
        if orientation not in _ORIENTATIONS:
            return self
        rows, columns, swap = _ORIENTATIONS[orientation]
        flipped = self.rearranged(lambda array: array[..., ::rows, ::columns], self.geometry)
        if not swap:
            return flipped
        *depth, height, width = self.geometry.shape
        *dz, dy, dx = self.geometry.spacing
        geometry = replace(self.geometry, shape=(*depth, width, height), spacing=(*dz, dx, dy))
        return flipped.rearranged(lambda array: array.swapaxes(-1, -2), geometry)


def stored_indices(orientation: int, shape: tuple[int, ...]) -> Array:
    """Return the matrix from the (row, column) of an upright picture to those in its file."""
    rows, columns, swap = _ORIENTATIONS.get(orientation, (1, 1, False))
    height, width = shape[::-1] if swap else shape
    flips = np.diag([rows, columns, 1.0])
    flips[:2, 2] = (rows < 0) * (height - 1), (columns < 0) * (width - 1)
    return flips[:, [1, 0, 2]] if swap else flips


def looked_up(palette: Array, indices: Array) -> Array:
    """Return the (3, *grid) colours of indices into an (entries, 3) palette. Others are black."""
    missing = max(int(indices.max(initial=0)) + 1 - len(palette), 0)
    return np.asarray(np.pad(palette, [(0, missing), (0, 0)]).T[:, indices])


def stacked(frames: Sequence[Image]) -> Raster:
    """Return images that share a grid as the frames of one raster."""
    everywhere = np.ones(frames[0].geometry.shape, bool)
    valid = np.stack([everywhere if frame.valid is None else frame.valid for frame in frames])
    values = np.stack([frame.values for frame in frames])
    return replace(Raster.of(frames[0]), values=values, valid=valid[:, None])


def whole(regions: Regions) -> Raster:
    """Return all the pixels."""
    if isinstance(regions, Raster):
        return regions
    return regions.part(regions.layout.geometry.whole)


def rearranged(image: Image, move: Callable[[Array], Array], geometry: Geometry) -> Image:
    """Return `Raster.rearranged` of one image."""
    raster = Raster.of(image).rearranged(move, geometry)
    valid = None if raster.valid is None else raster.valid[0, 0]
    return replace(image, values=raster.values[0], geometry=geometry, valid=valid)


def filled(image: Image) -> Array:
    """Return an image's values with 0 where there is no data."""
    values: Array = Raster.of(image).filled(0)[0]
    return values
