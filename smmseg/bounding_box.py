"""The part of a grid that a fit works on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeVar

import numpy as np

from smmseg.errors import InputError
from smmseg.image import Array, Image
from smmseg.tiling import Box

Item = TypeVar("Item")


@dataclass(frozen=True)
class BoundingBox:
    """The box around an image's valid pixels, with its axes in the order that memory has them.

    NIfTI stores the first axis fastest, and transposing a large volume is slow.
    """

    grid: tuple[int, ...]
    box: Box
    axes: tuple[int, ...]

    @classmethod
    def of(cls, image: Image) -> Self:
        """Return the smallest box that holds every valid pixel."""
        grid = image.geometry.shape
        box, axes = [slice(0, size) for size in grid], range(len(grid))
        if image.valid is not None:
            for axis in axes:
                span = np.flatnonzero(image.valid.any(axis=tuple(set(axes) - {axis})))
                if not span.size:
                    raise InputError(
                        "no valid pixels: the mask is empty, or covers only missing data"
                    )
                box[axis] = slice(int(span[0]), int(span[-1]) + 1)
        first, *_, last = map(abs, image.values.strides[1:])
        return cls(grid, tuple(box), tuple(axes[::-1] if 0 < first < last else axes))

    def apply(self, fields: Array) -> Array:
        """Return a view of (..., *grid) fields within the box."""
        lead = (slice(None),) * (fields.ndim - len(self.box))
        return self._turned(fields[lead + self.box])

    def undo(self, fields: Array, mode: Literal["constant", "edge"] = "constant") -> Array:
        """Return fields on the whole grid: zero outside the box, or continued from its edge."""
        margins = [
            (self.box[axis].start, self.grid[axis] - self.box[axis].stop) for axis in self.axes
        ]
        if np.any(margins):
            fields = np.pad(fields, [(0, 0)] * (fields.ndim - len(margins)) + margins, mode)
        return self._turned(fields)

    def in_image_order(self, per_axis: Sequence[Item]) -> tuple[Item, ...]:
        """Return what is listed by the box's axes, listed by the image's."""
        return tuple(per_axis[place] for place in np.argsort(self.axes))

    def _turned(self, fields: Array) -> Array:
        lead = fields.ndim - len(self.axes)
        return fields.transpose(*range(lead), *(lead + axis for axis in self.axes))
