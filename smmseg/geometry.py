"""Where the pixels of an image lie: in the scanner, on the map, or only on their grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from smmseg.errors import InputError


class FileHeader(Protocol):
    """What a file stored beside its pixels. Only its own format in `smmseg.io` looks inside."""

    @property
    def suffix(self) -> str:
        """The suffix under which an output keeps the header."""

    def starting_at(self, corner: Sequence[int]) -> Self:
        """Return the header of the part of the grid whose first pixel has these indices."""


@dataclass(frozen=True, eq=False)
class Placement:
    """The position that a file gives its grid.

    Attributes:
        matrix: Homogeneous, from array indices to the coordinates of a pixel's centre. On a map it
            is (3, 3) and gives (easting or longitude, northing or latitude); otherwise (4, 4).
        crs: The coordinate system of a map, as "EPSG:32633" or as WKT, if it is known.
        stated: False if the position is only the format's convention, as in Analyze.
    """

    matrix: NDArray[Any]
    crs: str | None = None
    stated: bool = True


@dataclass(frozen=True, eq=False)
class Geometry:
    """Where the pixels of a 2-D or 3-D grid lie.

    Attributes:
        shape: The size of each array axis.
        spacing: The distance between pixel centres along each array axis. On a map with a known
            coordinate system it is in metres.
        unit: "mm" when `spacing` is known in millimetres, otherwise None.
        world: For a scan, the (4, 4) matrix from array indices to RAS millimetres.
        header: What the file stored beside its pixels, so that outputs can keep it.
        placement: Its position on a map or in a scanner. The default is that of `world`.

    Examples:
        >>> Geometry((480, 640), (1.0, 1.0)).cropped([slice(80, None), slice(40)]).shape
        (400, 40)
    """

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    unit: str | None = None
    world: NDArray[Any] | None = None
    header: FileHeader | None = None
    placement: Placement | None = None

    def __post_init__(self) -> None:
        if len(self.shape) not in (2, 3) or len(self.spacing) != len(self.shape):
            raise InputError(
                f"a geometry needs 2 or 3 axes and a spacing for each, not shape {self.shape} "
                f"with spacing {self.spacing}"
            )
        if self.world is not None and np.shape(self.world) != (4, 4):
            raise InputError(f"`world` must be a 4x4 matrix, not shape {np.shape(self.world)}")
        if self.placement is None and self.world is not None:
            object.__setattr__(self, "placement", Placement(np.asarray(self.world, float)))

    @property
    def in_world_space(self) -> bool:
        """Whether points on this grid are RAS millimetres rather than pixel positions."""
        return self.world is not None and len(self.shape) == 3

    @property
    def on_map(self) -> bool:
        """Whether `placement` is a position on a map."""
        return self.placement is not None and self.placement.matrix.shape == (3, 3)

    @property
    def whole(self) -> tuple[slice, ...]:
        """The box that holds every pixel."""
        return tuple(slice(0, size) for size in self.shape)

    @property
    def index_to_point(self) -> NDArray[Any]:
        """The homogeneous matrix from array indices to the points that transforms act on.

        Points are RAS millimetres in world space, otherwise (column, row[, slice]).
        """
        if self.in_world_space:
            return np.asarray(self.world, float)
        axes = len(self.shape)
        return np.eye(axes + 1)[[*reversed(range(axes)), axes]]

    def cropped(self, box: Sequence[slice]) -> Geometry:
        """Return the part of the grid in one slice for each axis, still at its place."""
        spans = [range(size)[part] for size, part in zip(self.shape, box, strict=True)]
        corner = [span.start for span in spans]

        def moved(matrix: NDArray[Any]) -> NDArray[Any]:
            shifted = np.array(matrix, float)
            shifted[:, -1] += shifted[:, : len(corner)] @ corner
            return shifted

        place = self.placement
        return replace(
            self,
            shape=tuple(map(len, spans)),
            world=None if self.world is None else moved(self.world),
            header=None if self.header is None else self.header.starting_at(corner),
            placement=place and replace(place, matrix=moved(place.matrix)),
        )

    def coarser(self, steps: Sequence[int]) -> Geometry:
        """Return the grid whose pixels each cover so many of these along each axis."""

        def scaled(matrix: NDArray[Any]) -> NDArray[Any]:
            wider = np.array(matrix, float)
            wider[:, -1] += wider[:, : len(steps)] @ ((np.array(steps) - 1) / 2)
            wider[:, : len(steps)] *= steps
            return wider

        place = self.placement
        return Geometry(
            tuple(-(-size // step) for size, step in zip(self.shape, steps, strict=True)),
            tuple(size * step for size, step in zip(self.spacing, steps, strict=True)),
            self.unit,
            None if self.world is None else scaled(self.world),
            placement=place and replace(place, matrix=scaled(place.matrix)),
        )

    def check_holds(self, grid: Sequence[int], subject: str) -> None:
        """Refuse pixels whose grid has another shape."""
        if tuple(grid) != tuple(self.shape):
            raise InputError(f"{subject} has shape {tuple(grid)}, and its geometry {self.shape}")
