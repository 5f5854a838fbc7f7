"""What every file format declares, without loading its library."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.raster import Admit, Layout, Regions


class Codec(Protocol):
    """What the module of each format provides. `labels` asks for numbers, not appearance."""

    def read(self, path: Path, format: str, admit: Admit, *, labels: bool) -> Regions:
        """Open a file to be read in parts or, after calling `admit`, decode it as a `Raster`."""

    def write(self, path: Path, suffix: str, regions: Regions, *, labels: bool) -> None:
        """Write to a free path, in the variant of the format that `suffix` names."""

    def itk_space(self, path: Path, format: str, geometry: Geometry) -> Array:
        """Return the matrix from array indices to the physical points that ITK gives the file."""


@dataclass(frozen=True)
class Format:
    """A file format.

    Attributes:
        name: What users call it.
        module: The module, within `smmseg.io.formats`, that reads and writes it.
        signature: A pattern for its first bytes.
        suffixes: The suffixes that it is written under.
        read_only: Its other suffixes.
        picture_types: For a format of one grey or RGB picture, the data types that it holds.
        lossy: Whether it may change the values.
        files: Given one file of an image, returns all of them, with the header first.
        claims: Whether a path that is not a file, such as a folder, is an image in this format.
    """

    name: str
    module: str
    signature: bytes
    suffixes: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()
    picture_types: tuple[str, ...] | None = None
    lossy: bool = False
    files: Callable[[Path], list[Path]] = lambda path: [path]
    claims: Callable[[Path], bool] = lambda path: False

    @property
    def codec(self) -> Codec:
        """The module, which is imported with its library on first use."""
        return cast(Codec, import_module(f"smmseg.io.formats.{self.module}"))

    def recognises(self, start: bytes) -> bool:
        """Whether a file that starts with these bytes is in this format."""
        return bool(re.match(self.signature, start, re.DOTALL))

    def holds(self, layout: Layout) -> bool:
        """Whether the format has room for these axes and this data type."""
        if self.picture_types is None:
            return True
        flat = layout.frames == 1 and layout.channels in (1, 3) and len(layout.geometry.shape) == 2
        return flat and np.dtype(layout.dtype).name in self.picture_types


def unturned(xmp: bytes | None) -> bytes | None:
    """Return an XMP packet for pixels that are already upright."""
    return xmp and re.sub(rb"""(tiff:Orientation(=["']|>))[2-8]""", rb"\g<1>1", xmp)


def scaled_pixels(geometry: Geometry, width: float = 1, height: float = 1) -> Array:
    """Return the `itk_space` of a file that gives only the size of its pixels."""
    scales = [width, height, 1, 1][: len(geometry.shape) + 1]
    return np.asarray(np.diag(scales) @ replace(geometry, world=None).index_to_point)
