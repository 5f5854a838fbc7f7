"""Blocks that wait on disk, in any order, for a format that must be written from start to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path

import numpy as np

from smmseg.errors import OutputError
from smmseg.image import Array
from smmseg.io.blocks.boxes import bounded
from smmseg.io.raster import ALL, Layout, Raster
from smmseg.tiling import Box


@dataclass(frozen=True, eq=False)
class Spool:
    """A folder with a file for each block, named by its frame and the ends of its box."""

    folder: Path
    layout: Layout

    @property
    def chunks(self) -> tuple[int, ...]:
        """Any box may be written or read."""
        return (1,) * len(self.layout.geometry.shape)

    def put(self, box: Box, frame: int, block: Raster) -> None:
        """Keep one frame's pixels in a box."""
        name = "_".join(
            str(end) for part in (slice(frame, frame + 1), *box) for end in (part.start, part.stop)
        )
        np.save(self.folder / f"{name}.npy", block.values)
        if block.valid is not None:
            np.save(self.folder / f"{name}.valid.npy", block.valid)

    def part(self, box: Sequence[slice], frames: slice = ALL, channels: slice = ALL) -> Raster:
        """Return the pixels in a box, once every block has been put."""
        layout = self.layout
        span = bounded((frames, *box), (layout.frames, *layout.geometry.shape))
        start, stop = np.array([[part.start, part.stop] for part in span]).T
        count, *grid = (stop - start).tolist()
        values = np.empty((count, len(range(layout.channels)[channels]), *grid), layout.dtype)
        valid = None
        names, corners = self._blocks
        lows, highs = np.maximum(corners[..., 0], start), np.minimum(corners[..., 1], stop)
        touched = np.flatnonzero((lows < highs).all(axis=1))
        if (highs - lows)[touched].prod(axis=1).sum() != count * prod(grid):
            raise OutputError("the blocks that were written do not cover the image once")
        for index in touched:
            (into, *here), (out_of, *there) = (
                map(slice, lows[index] - origin, highs[index] - origin)
                for origin in (start, corners[index, :, 0])
            )
            path = self.folder / names[index]
            values[into, :, *here] = np.load(path, "r")[out_of, channels, *there]
            if (mask := path.with_suffix(".valid.npy")).exists():
                valid = np.ones((count, 1, *grid), bool) if valid is None else valid
                valid[into, :, *here] = np.load(mask, "r")[out_of, :, *there]
        colour = layout.colour and values.shape[1] == 3
        return Raster(values, layout.geometry.cropped(box), valid, colour, layout.metadata)

    @cached_property
    def _blocks(self) -> tuple[list[str], Array]:
        """Each block's file, and its (start, stop) in time and along each axis."""
        names = sorted(path.name for path in self.folder.iterdir() if len(path.suffixes) == 1)
        ends = [name.removesuffix(".npy").split("_") for name in names]
        return names, np.array(ends, int).reshape(len(names), len(self.chunks) + 1, 2)
