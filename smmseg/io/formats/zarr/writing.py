"""Write OME-Zarr with the axes and in the version of the source, and a pyramid for viewers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from smmseg.io.blocks.boxes import boxes, chunks_for
from smmseg.io.formats.zarr import CREATOR
from smmseg.io.formats.zarr.header import Axis, ZarrHeader
from smmseg.io.formats.zarr.multiscales import TYPES
from smmseg.io.raster import ALL, Layout, Raster, Regions
from smmseg.tiling import Box

_SMALLEST_LEVEL = 1024  # Pixels along the longest side.


@dataclass(frozen=True)
class Level:
    """One array of an image that is being written. Processes may put different chunks at once."""

    path: Path
    axes: tuple[Axis, ...]
    grid: tuple[str, ...]

    def put(self, box: Box, frame: int, block: Raster) -> None:
        """Write one frame's pixels. Where there is no data, floats are NaN and integers 0."""
        values = block.filled(np.nan if block.values.dtype.kind == "f" else 0)
        letters = [axis.letter for axis in self.axes]
        given = ["t", "c", *self.grid]
        flat = [letter for letter in letters if letter not in given]
        values = values.reshape(*values.shape, *[1] * len(flat))
        order = [(given + flat).index(letter) for letter in letters]
        values = values.transpose([*(a for a in (0, 1) if a not in order), *order])
        self.array[self.key(box, frame)] = values.reshape(values.shape[-len(letters) :])

    @property
    def array(self) -> Any:
        """The array, open for writing."""
        return zarr.open_array(zarr.storage.LocalStore(self.path), mode="r+")

    def key(self, box: Box, frame: int) -> Box:
        """Return the index of a box in the stored order."""
        wanted = dict(zip(self.grid, box, strict=True)) | {"t": slice(frame, frame + 1)}
        return tuple(wanted.get(axis.letter, ALL) for axis in self.axes)


def write(path: Path, suffix: str, regions: Regions, *, labels: bool) -> None:
    """Write a whole image."""
    layout = regions.layout
    with creating(path, layout, labels=labels) as level:
        for frame, box in _blocks(layout):
            level.put(box, frame, regions.part(box, slice(frame, frame + 1)))


@contextmanager
def creating(path: Path, layout: Layout, *, labels: bool) -> Iterator[Level]:
    """Yield the finest level of a new store, and afterwards fill the coarser ones from it."""
    header = ZarrHeader.of(layout.geometry)
    counts = {"t": layout.frames, "c": layout.channels}
    kept = {
        "t": layout.frames > 1 or any(a.letter == "t" for a in header.axes),
        "c": layout.channels > 1,
    }
    letters: Any = [letter for letter in kept if kept[letter]]
    axes = (*map(header.axis, letters), *(a for a in header.axes if a.letter not in kept))
    if layout.frames > 1 and (interval := layout.metadata.interval) and interval != header.interval:
        axes = (Axis("t", "second", interval), *axes[1:])
    pyramid = list(_pyramid(layout))
    attributes = _attributes(layout, header, axes, [steps for steps, _ in pyramid], labels)
    store = zarr.storage.LocalStore(path)
    group = zarr.create_group(store, zarr_format=header.version, attributes=attributes)
    for number, (_, level) in enumerate(pyramid):
        shape = level.geometry.shape
        sizes = counts | dict(zip(header.grid, shape, strict=True))
        sides = dict(zip(header.grid, chunks_for(shape), strict=True))
        group.create_array(
            str(number),
            shape=[sizes.get(axis.letter, 1) for axis in axes],
            chunks=tuple(sides.get(axis.letter, 1) for axis in axes),
            dtype=np.dtype(layout.dtype),
            fill_value=0,
            chunk_key_encoding={
                "name": "v2" if header.version == 2 else "default",
                "separator": "/",
            },
            dimension_names=None if header.version == 2 else [axis.letter for axis in axes],
        )
    levels = [Level(path / str(number), axes, header.grid) for number in range(len(pyramid))]
    yield levels[0]
    for number in range(1, len(levels)):
        finer, coarser = levels[number - 1].array, levels[number].array
        ratios = np.floor_divide(pyramid[number][0], pyramid[number - 1][0]).tolist()
        for frame, box in _blocks(pyramid[number][1], 2**20):
            wide = (slice(p.start * n, p.stop * n, n) for p, n in zip(box, ratios, strict=True))
            coarser[levels[0].key(box, frame)] = finer[levels[0].key(tuple(wide), frame)]


def _blocks(layout: Layout, pixels: int = 2**22) -> Iterator[tuple[int, Box]]:
    cut = boxes(layout, chunks_for(layout.geometry.shape), pixels)
    return ((frame, box) for frame in range(layout.frames) for box in cut)


def _pyramid(layout: Layout) -> Iterator[tuple[list[int], Layout]]:
    """Yield each level's steps and layout. It holds every so many pixels, so labels stay labels."""
    steps = [1] * len(layout.geometry.shape)
    while True:
        geometry = layout.geometry.coarser(steps)
        yield steps, Layout(geometry, layout.channels, layout.dtype, layout.frames)
        if max(geometry.shape[-2:]) <= _SMALLEST_LEVEL:
            return
        steps = [*steps[:-2], *(2 * step for step in steps[-2:])]


def _attributes(
    layout: Layout,
    header: ZarrHeader,
    axes: tuple[Axis, ...],
    pyramid: list[list[int]],
    labels: bool,
) -> dict[str, Any]:
    def transformations(steps: list[int]) -> list[dict[str, Any]]:
        factors = dict(zip(header.grid, steps, strict=True))
        return [
            {"type": "scale", "scale": [a.scale * factors.get(a.letter, 1) for a in axes]},
            {"type": "translation", "translation": [axis.translation for axis in axes]},
        ]

    multiscale = {
        "axes": [
            {"name": a.letter, "type": TYPES[a.letter]} | ({"unit": a.unit} if a.unit else {})
            for a in axes
        ],
        "datasets": [
            {"path": str(number), "coordinateTransformations": transformations(steps)}
            for number, steps in enumerate(pyramid)
        ],
    }
    version = {"version": "0.4"} if header.version == 2 else {}
    ome: dict[str, Any] = {"multiscales": [multiscale | version]}
    if labels:
        ome["image-label"] = version
    elif len(layout.metadata.bands) == layout.channels:
        limits = np.iinfo(name) if (name := np.dtype(layout.dtype).name)[0] in "iu" else None
        low, high = (limits.min, limits.max) if limits else (0, 1)
        window = {"min": low, "max": high, "start": low, "end": high}
        channels = [
            {"label": band.name or "", "color": band.tags.get("color", "FFFFFF"), "window": window}
            for band in layout.metadata.bands
        ]
        ome["omero"] = {"channels": channels}
    return {CREATOR: {}} | (ome if version else {"ome": {"version": "0.5", **ome}})
