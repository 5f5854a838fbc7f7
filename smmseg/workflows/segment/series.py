"""A time series as one long image, so that all its frames share one set of classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.io import conform
from smmseg.segmentation.methods import resolved
from smmseg.settings import SegmentSettings


def alongside(frames: Sequence[Image], others: Sequence[Image], path: Path) -> list[Image]:
    """Return the frames of another file on the grid of `frames`, one for each."""
    if len(others) != len(frames):
        raise InputError(f"{path}: has {len(others)} frame(s), where the image has {len(frames)}")
    return [_on_grid(other, frames[0].geometry, path) for other in others]


def _on_grid(other: Image, geometry: Geometry, path: Path) -> Image:
    """Return a channel on the image's grid. Only a map says enough for it to be resampled."""
    try:
        return conform(other, geometry, path)
    except InputError:
        if not (other.geometry.on_map and geometry.on_map):
            raise
    from smmseg.io.reprojection import onto_map

    return onto_map(other, geometry, path)


@dataclass(frozen=True)
class Strip:
    """Frames end to end along their first axis, with invalid lines that no window reaches across.

    Attributes:
        count: The number of frames. One alone is left as it is.
        gap: The number of invalid lines after each.
    """

    count: int
    gap: int

    @classmethod
    def of(cls, count: int, settings: SegmentSettings) -> Self:
        """Return the strip whose gap is the radius of the method's widest window."""
        used = resolved(settings)
        return cls(count, max(used.template_size or 3, used.mrf_size or 3) // 2 * (count > 1))

    def joined(self, frames: Sequence[Image]) -> Image:
        """Return one image. It has no unit, since volumes summed over time would mean nothing."""
        if self.count == 1:
            return frames[0]
        grid = frames[0].geometry
        everywhere = np.ones(grid.shape, bool)
        values = self._end_to_end([frame.values for frame in frames])
        valid = self._end_to_end(
            [(everywhere if f.valid is None else f.valid)[None] for f in frames]
        )
        long = replace(grid, shape=values.shape[1:], unit=None)
        return Image(values, long, valid[0], frames[0].colour)

    def periods(self, frame: Geometry) -> tuple[int, ...]:
        """Return the grid of one frame with its gap, or nothing if it is alone."""
        length, *rest = frame.shape
        return (length + self.gap, *rest) if self.count > 1 else ()

    def split(self, fields: Array) -> Array:
        """Return (channels, *strip) as (frames, channels, *grid)."""
        frames = fields.reshape(len(fields), self.count, -1, *fields.shape[2:]).swapaxes(0, 1)
        return frames[:, :, : frames.shape[2] - self.gap]

    def _end_to_end(self, frames: Sequence[Array]) -> Array:
        channels, _, *rest = frames[0].shape
        gap = np.zeros((channels, self.gap, *rest), frames[0].dtype)
        return np.concatenate([part for frame in frames for part in (frame, gap)], axis=1)
