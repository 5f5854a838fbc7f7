"""Read the finest level of a Zarr image, a box at a time."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from smmseg.errors import InputError
from smmseg.io.formats.zarr.header import ZarrHeader
from smmseg.io.formats.zarr.multiscales import open_multiscale
from smmseg.io.raster import ALL, Admit, Layout, Raster, Regions
from smmseg.metadata import Metadata

_BLUR = 3  # How far smoothing may carry a value into its neighbour, in pixels of the second level.


def read(path: Path, format: str, admit: Admit, *, labels: bool) -> Regions:
    """Open a store. Its grid is (z, y, x) in whatever order it is stored."""
    return ZarrImage(path)


class ZarrImage:
    """An open image."""

    def __init__(self, path: Path) -> None:
        image = open_multiscale(path)
        self._array, *self._coarser = image.levels
        self._letters = [axis.letter for axis in image.axes]
        sizes = dict(zip(self._letters, self._array.shape, strict=True))
        grid: list[Any] = [letter for letter in "zyx" if letter in sizes]
        if len(grid) == 3 and (flat := [letter for letter in grid if sizes[letter] == 1]):
            grid.remove(flat[0])
        self._header = ZarrHeader(image.axes, tuple(grid), self._array.metadata.zarr_format)
        geometry, channels = (
            self._header.geometry(tuple(map(sizes.__getitem__, grid))),
            sizes.get("c", 1),
        )
        metadata = Metadata(
            bands=image.bands if len(image.bands) == channels else (),
            compression="zlib",
            interval=self._header.interval,
        )
        self.layout = Layout(
            geometry, channels, self._array.dtype, sizes.get("t", 1), False, metadata
        )
        last = [repr(codec) for codec in self._array.compressors[-1:]]
        self._blosc = not self._array.shards and any(name.startswith("Blosc") for name in last)
        self.chunks = tuple(int(self._array.chunks[self._letters.index(letter)]) for letter in grid)

    def part(self, box: Sequence[slice], frames: slice = ALL, channels: slice = ALL) -> Raster:
        """Return the pixels in a box."""
        geometry = self.layout.geometry.cropped(box)
        wanted = dict(zip(self._header.grid, box, strict=True)) | {"t": frames}
        key = tuple(wanted.get(letter, ALL) for letter in self._letters)
        self._check_chunks(key)
        order = [self._letters.index(letter) for letter in "tczyx" if letter in self._letters]
        values = (
            self._array[key].transpose(order).reshape(-1, self.layout.channels, *geometry.shape)
        )
        return Raster(values, geometry, metadata=self.layout.metadata).part(
            geometry.whole, ALL, channels
        )

    def _check_chunks(self, key: Sequence[slice]) -> None:
        """Refuse a lost chunk. Zarr also leaves out those that hold only the fill value."""
        array = self._array
        sides = array.shards or array.chunks
        spans = [part.indices(size) for part, size in zip(key, array.shape, strict=True)]
        folder = Path(array.store.root, array.path)
        for index in product(
            *(range(a // n, -(-b // n)) for (a, b, _), n in zip(spans, sides, strict=True))
        ):
            name = array.metadata.encode_chunk_key(index)
            if (folder / name).exists():
                fault = "truncated" if self._blosc and _is_cut(folder / name) else None
            else:
                fault = "missing" if self._held_data(np.array(index), np.array(sides)) else None
            if fault:
                raise InputError(
                    f"its chunk {Path(array.path, name)} is {fault}; copy the store again"
                )

    def _held_data(self, index: Any, sides: Any) -> bool:
        """Whether there is no fill value, or the next level shows something else in this chunk."""
        fill = self._array.metadata.fill_value
        if fill is None or not self._coarser:
            return fill is None
        coarser, shape = self._coarser[0], np.array(self._array.shape)
        ratio = coarser.shape / shape
        margin = np.where(ratio < 1, _BLUR, 0)
        starts = np.ceil(index * sides * ratio + margin).astype(int)
        stops = np.floor(np.minimum((index + 1) * sides, shape) * ratio - margin).astype(int)
        if (starts >= stops).any():
            return False
        seen = coarser[tuple(map(slice, starts.tolist(), stops.tolist()))]
        return not np.array_equal(seen, np.full_like(seen, fill), equal_nan=seen.dtype.kind == "f")


def _is_cut(chunk: Path) -> bool:
    """Whether a chunk is shorter than its Blosc header says. Blosc would read on past its end."""
    with chunk.open("rb") as file:
        return chunk.stat().st_size < max(int.from_bytes(file.read(16)[12:], "little"), 16)
