"""One file of many frames, pages or bands as an ensemble of images, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from smmseg.geometry import Geometry
from smmseg.image import Image
from smmseg.io.failures import naming_the_file
from smmseg.io.limits import Budget
from smmseg.io.names import AnyPath
from smmseg.io.raster import Raster, stacked
from smmseg.io.reading import read_raster
from smmseg.io.writing import write_raster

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


def read_frames(path: AnyPath, *, labels: bool = False) -> Frames:
    """Take a file apart along time, or else its pages or bands. See `read_image`.

    With `labels`, the values are the stored numbers, in their own type, rather than their colours.
    """
    with naming_the_file(path):
        return taken_apart(read_raster(path, Budget(series=True, bands=True), labels=labels))


def taken_apart(source: Raster) -> Frames:
    """Return the frames of a file that has been read, or else its pages or bands."""
    kind, grid = _kind(source), source.geometry
    series = source
    if kind == "band":
        bands = (slice(band, band + 1) for band in range(source.values.shape[1]))
        return Frames([source.part(grid.whole, channels=b).frame(0) for b in bands], kind, source)
    if kind == "page":
        page = replace(grid, shape=grid.shape[1:], spacing=grid.spacing[1:])
        series = source.rearranged(lambda array: array[0].swapaxes(0, 1), page)
    return Frames(series.frames(), kind, source)


def write_frames(
    path: AnyPath, images: Sequence[Image], like: Frames, *, labels: bool = False
) -> None:
    """Write images that share a grid as one file, laid out and described as `like` was."""
    grid = images[0].geometry
    raster = replace(stacked(images), colour=like.source.colour, metadata=like.source.metadata)
    if like.kind == "band":
        raster = raster.rearranged(lambda array: array.swapaxes(0, 1), grid)
    elif like.kind == "page":
        spacing = (like.source.geometry.spacing[0], *grid.spacing)
        stack = Geometry((len(images), *grid.shape), spacing, grid.unit, header=grid.header)
        raster = raster.rearranged(lambda array: array.swapaxes(0, 1)[None], stack)
    write_raster(path, raster, labels=labels)


def _kind(raster: Raster) -> Kind:
    return "frame" if len(raster.values) > 1 else "page" if raster.paged else "band"
