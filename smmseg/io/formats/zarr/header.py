"""The axes of an OME-Zarr image."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from msgspec import Struct, structs

from smmseg.geometry import Geometry, Placement
from smmseg.image import Array
from smmseg.io.units import MILLIMETRES, in_one_unit, seconds

Letter = Literal["t", "c", "z", "y", "x"]


class Axis(Struct, frozen=True, omit_defaults=True):
    """One stored axis. Index i is at `translation` + i * `scale`, in `unit`."""

    letter: Letter
    unit: str | None = None
    scale: float = 1.0
    translation: float = 0.0


class ZarrHeader(Struct, frozen=True, tag="zarr"):
    """What an output repeats, so that a viewer lays it over its source.

    Attributes:
        axes: In their stored order.
        grid: The letters of the grid's axes. Any other axis of space has one pixel.
        version: That of Zarr: 2 for OME-Zarr 0.4, and 3 for 0.5.
    """

    axes: tuple[Axis, ...]
    grid: tuple[Letter, ...]
    version: Literal[2, 3] = 2

    @classmethod
    def of(cls, geometry: Geometry) -> Self:
        """Return the header of a grid: its own, or one that states its spacing."""
        if isinstance(geometry.header, cls):
            return geometry.header
        letters: Any = tuple("zyx"[-len(geometry.shape) :])
        unit = geometry.unit and "millimeter"
        pairs = zip(letters, geometry.spacing, strict=True)
        return cls(tuple(Axis(letter, unit, float(size)) for letter, size in pairs), letters)

    @property
    def suffix(self) -> str:
        """The suffix under which an output keeps the header."""
        return ".zarr"

    def axis(self, letter: Letter) -> Axis:
        """Return an axis, or a plain one if it is not stored."""
        return next((axis for axis in self.axes if axis.letter == letter), Axis(letter))

    @property
    def interval(self) -> float | None:
        """The seconds between frames."""
        return seconds(self.axis("t").scale, self.axis("t").unit)

    def geometry(self, shape: tuple[int, ...]) -> Geometry:
        """Return the grid, in millimetres if every axis has a unit of length."""
        spacing, unit = in_one_unit([(abs(a.scale), a.unit) for a in map(self.axis, self.grid)])
        return Geometry(shape, spacing, unit, header=self, placement=self.placement(shape))

    def placement(self, shape: tuple[int, ...], world: Array | None = None) -> Placement:
        """Return the grid's place along x, y and z. They have no anatomical meaning."""
        letters: Any = [*self.grid, *sorted({"x", "y", "z"} - set(self.grid))]
        width = self.axis(self.grid[-1])
        matrix = np.diag([0.0, 0, 0, 1])
        for column, axis in enumerate(map(self.axis, letters)):
            size = MILLIMETRES.get(axis.unit or width.unit or "", 1.0)
            row = "xyz".index(axis.letter)
            matrix[row, column], matrix[row, 3] = size * (axis.scale or 1), size * axis.translation
        return Placement(matrix, stated=False)

    def starting_at(self, corner: Sequence[int]) -> Self:
        """Return the header of the part of the grid whose first pixel has these indices."""
        starts = dict(zip(self.grid, corner, strict=True))
        moved = [
            structs.replace(a, translation=a.translation + a.scale * starts.get(a.letter, 0))
            for a in self.axes
        ]
        return structs.replace(self, axes=tuple(moved))
