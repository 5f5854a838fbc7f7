"""One file of many frames, pages or bands as an ensemble of images, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.io.failures import naming_the_file
from smmseg.io.limits import Budget
from smmseg.io.names import AnyPath
from smmseg.io.raster import Raster
from smmseg.io.reading import read_raster, valid_frames
from smmseg.io.writing import narrowed, write_raster

Kind = Literal["frame", "band", "page"]


@dataclass(frozen=True, eq=False)
class Frames:
    """The images in one file.

    Attributes:
        images: In stored order. A file with nothing to take apart gives one.
        kind: What each image is in the file.
        source: The file as it was read.
    """

    images: list[Image]
    kind: Kind
    source: Raster


def read_frames(path: AnyPath, *, bytes_per_pixel: float = 0, bytes_per_value: float = 0) -> Frames:
    """Take a file apart along time, or else its pages or bands. See `read_image`."""
    with naming_the_file(path):
        source = read_raster(
            path, Budget(bytes_per_pixel, bytes_per_value, series=True, bands=True)
        )
    kind, grid = _kind(source), source.geometry
    series = source
    if kind == "band":
        valid = None if source.valid is None else np.broadcast_to(source.valid, source.values.shape)
        series = replace(source, valid=valid, colour=False).rearranged(_swap_bands, grid)
    elif kind == "page":
        page = replace(grid, shape=grid.shape[1:], spacing=grid.spacing[1:])
        series = source.rearranged(lambda array: array[0].swapaxes(0, 1), page)
    return Frames(series.frames(), kind, source)


def read_series(path: AnyPath, *, bytes_per_pixel: float = 0, bytes_per_value: float = 0) -> Frames:
    """Take a file apart along time only, so that any other gives one image. See `read_image`."""
    with naming_the_file(path):
        source = read_raster(path, Budget(bytes_per_pixel, bytes_per_value, series=True))
        return Frames(valid_frames(source), "frame", source)


def write_frames(path: AnyPath, images: Sequence[Image], like: Frames) -> None:
    """Write images that share a grid as one file, laid out and described as `like` was."""
    grid = images[0].geometry
    valid = [np.ones(grid.shape, bool) if image.valid is None else image.valid for image in images]
    values = np.stack([image.values for image in images])
    raster = replace(like.source, values=values, valid=np.stack(valid)[:, None], geometry=grid)
    if like.kind == "band":
        raster = raster.rearranged(_swap_bands, grid)
    elif like.kind == "page":
        spacing = (like.source.geometry.spacing[0], *grid.spacing)
        stack = Geometry((len(images), *grid.shape), spacing, grid.unit, header=grid.header)
        raster = raster.rearranged(lambda array: array.swapaxes(0, 1)[None], stack)
    write_raster(path, raster)


def write_series(path: AnyPath, values: Array, like: Frames, *, labels: bool = False) -> None:
    """Write new channels, (frames, channels, *grid), with the grid and timing of `read_series`."""
    raster = Raster(narrowed(values) if labels else values, like.source.geometry)
    write_raster(path, raster, labels=labels)


def _kind(raster: Raster) -> Kind:
    return "frame" if len(raster.values) > 1 else "page" if raster.paged else "band"


def _swap_bands(array: Array) -> Array:
    return array.swapaxes(0, 1)
