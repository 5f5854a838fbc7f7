"""A raster's georeferencing, as GDAL reads it."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct, structs

from smmseg.geometry import Geometry, Placement
from smmseg.image import Array
from smmseg.io.formats.maps.systems import metres_per_unit

Coefficients = tuple[float, float, float, float, float, float]

# From the (row, column) of a pixel to the (column, row) of its centre, counted from the corner.
_CENTRE = np.array([[0, 1, 0.5], [1, 0, 0.5], [0, 0, 1]])


class MapHeader(Struct, frozen=True, tag="map", omit_defaults=True):
    """Where a raster lies on the map.

    Attributes:
        crs: The coordinate system, as "EPSG:32633" or as WKT.
        transform: rasterio's (a, b, c, d, e, f), from a pixel's corner to the map.
        control_points: Row, column, x, y and z of each, for a raster without a transform.
        rpcs: A satellite's rational polynomial coefficients, as GDAL's metadata items.
        point_samples: Whether values are samples at the pixels' centres rather than their means.
        interleaved: Whether a pixel's bands are stored together.
    """

    crs: str | None = None
    transform: Coefficients | None = None
    control_points: tuple[tuple[float, float, float, float, float], ...] = ()
    rpcs: dict[str, str] = {}
    point_samples: bool = False
    interleaved: bool = False

    @property
    def suffix(self) -> str:
        """The suffix under which an output keeps the header."""
        return ".tif"

    @property
    def georeferenced(self) -> bool:
        """Whether it says anything about the map."""
        return bool(self.crs or self.transform or self.control_points or self.rpcs)

    def placement(self, shape: tuple[int, ...], world: Array | None = None) -> Placement | None:
        """Return where a grid with this header lies on the map, if a matrix can say so."""
        if self.transform is None or len(shape) != 2:
            return None
        return Placement(_matrix(self.transform) @ _CENTRE, self.crs)

    def pixel_size(self, shape: tuple[int, ...]) -> tuple[float, float]:
        """Return the height and width of the middle pixel, in metres if the system is known."""
        placement = self.placement(shape[-2:])
        if placement is None:
            return 1.0, 1.0
        _, northing, _ = placement.matrix @ [*(np.array(shape[-2:]) - 1) / 2, 1]
        metres = np.array(metres_per_unit(self.crs, northing))[:, None]
        height, width = np.linalg.norm(metres * placement.matrix[:2, :2], axis=0).tolist()
        return height, width

    def starting_at(self, corner: Sequence[int]) -> Self:
        """Return the header of the part of the grid whose first pixel has these indices."""
        row, column = corner[-2:]
        shift = np.array([[1, 0, column], [0, 1, row], [0, 0, 1]])
        offsets = {"LINE_OFF": row, "SAMP_OFF": column}
        rpcs = {k: repr(float(v) - offsets[k]) for k, v in self.rpcs.items() if k in offsets}
        return structs.replace(
            self,
            transform=self.transform and _coefficients(_matrix(self.transform) @ shift),
            control_points=tuple((r - row, c - column, *xyz) for r, c, *xyz in self.control_points),
            rpcs=self.rpcs | rpcs,
        )

    def following(self, geometry: Geometry) -> Self:
        """Return the header with the position of a grid that may have been moved on the map."""
        own, wanted = self.placement(geometry.shape), geometry.placement
        if wanted is None or not geometry.on_map:
            return self
        if own and own.crs == wanted.crs and np.allclose(own.matrix, wanted.matrix, 1e-14, 0):
            return self  # Its own numbers, without the rounding of a way there and back.
        transform = _coefficients(wanted.matrix @ np.linalg.inv(_CENTRE))
        return structs.replace(self, crs=wanted.crs, transform=transform, control_points=())


def _matrix(transform: Coefficients) -> Array:
    return np.reshape([*transform, 0, 0, 1], (3, 3))


def _coefficients(matrix: Array) -> Coefficients:
    a, b, c, d, e, f = matrix[:2].ravel().tolist()
    return a, b, c, d, e, f
