"""Write an image a block at a time, so that it need not fit in memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from smmseg.errors import InputError
from smmseg.image import Array, Image
from smmseg.io.atomic import replacing, reporting, scratch
from smmseg.io.blocks.boxes import bounded, boxes, chunks_for
from smmseg.io.blocks.spool import Spool
from smmseg.io.formats import zarr
from smmseg.io.names import AnyPath, suffix
from smmseg.io.raster import Layout, Raster
from smmseg.io.writing import format_for, label_raster
from smmseg.tiling import Box


class Store(Protocol):
    """Where blocks go as they come."""

    def put(self, box: Box, frame: int, block: Raster) -> None: ...


@dataclass(frozen=True, eq=False)
class Sink:
    """An image that is being written. It can be sent to processes that see the same folder."""

    path: Path
    layout: Layout
    labels: bool
    store: Store

    def boxes(self, pixels: int | None = None) -> list[Box]:
        """Return boxes of about this many pixels that cover the grid, and can be written at once.

        They depend only on the grid if `pixels` is given, so several outputs can share them.
        """
        grid = self.layout.geometry.shape
        return boxes(replace(self.layout, frames=1), chunks_for(grid), pixels)

    def write(self, box: Sequence[slice], block: Image | Array, frame: int = 0) -> None:
        """Write an image, or values of shape (channels, *box). Each pixel is written once."""
        layout = self.layout
        box = bounded(box, layout.geometry.shape)
        if isinstance(block, Image):
            raster = Raster.of(block)
        else:
            raster = (label_raster if self.labels else Raster)(block[None], layout.geometry)
        expected = (layout.channels, *(part.stop - part.start for part in box))
        if raster.values.shape[1:] != expected:
            raise InputError(f"a block of shape {raster.values.shape[1:]} is not {expected}")
        values = raster.values.astype(layout.dtype, copy=False)
        valid = None if raster.valid is None or raster.valid.all() else raster.valid
        with reporting(self.path):
            self.store.put(box, frame, replace(raster, values=values, valid=valid))


@contextmanager
def create_image(path: AnyPath, layout: Layout, *, labels: bool = False) -> Iterator[Sink]:
    """Yield a sink for blocks. The image appears whole when the `with` ends, or not at all.

    A Zarr store takes its blocks directly. For other formats they wait, uncompressed, in a hidden
    folder beside the output. TIFF is then written from there a tile at a time.

    Args:
        path: Its suffix names the format.
        layout: The grid, channels, data type and metadata.
        labels: Whether it is a label map. See `write_labels`.

    Examples:
        >>> from smmseg.geometry import Geometry
        >>> with create_image("ones.tif", Layout(Geometry((40, 60), (1, 1)), 1, np.uint8)) as sink:
        ...     sink.write(np.s_[:, 30:], np.ones((1, 40, 30)))
        ...     sink.write(np.s_[:, :30], np.ones((1, 40, 30)))
    """
    path = Path(path)
    if np.dtype(layout.dtype) == bool:
        layout = replace(layout, dtype=np.uint8)
    format = format_for(path, layout, labels)
    with replacing(path) as partial:
        if format is zarr.FORMAT:
            from smmseg.io.formats.zarr.writing import creating

            with creating(partial.absolute(), layout, labels=labels) as store:
                yield Sink(path, layout, labels, store)
            return
        with scratch(partial.absolute().parent) as folder:
            folder.mkdir()
            spool = Spool(folder, layout)
            yield Sink(path, layout, labels, spool)
            format.codec.write(partial, suffix(path), spool, labels=labels)
