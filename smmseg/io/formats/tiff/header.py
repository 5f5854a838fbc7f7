"""What a TIFF file says about its grid, kept so that outputs can say it too."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from msgspec import Struct, structs

from smmseg.geometry import Placement
from smmseg.image import Array

PIXEL_SCALE, TIE_POINTS, TRANSFORMATION, GEO_KEYS, RPC = 33550, 33922, 34264, 34735, 50844
GEO_NUMBERS, GEO_TEXT = 34736, 34737
_RASTER_TYPE, _PIXEL_IS_POINT = 1025, 2
_EPSG_KEYS = (3072, 2048)  # Projected, then geographic.
_USER_DEFINED = 32767


class TiffHeader(Struct, frozen=True, tag="tiff", omit_defaults=True):
    """The layout, calibration and georeferencing of a TIFF file.

    Attributes:
        flavour: The convention that names the axes.
        interleaved: Whether a pixel's samples are stored together.
        resolution: Pixels per `resolution_unit` along x and y.
        resolution_unit: TIFF's code: 1 for none, 2 for inches, 3 for centimetres.
        calibration: The ImageJ or OME entries that give sizes and their units.
        geo: The GeoTIFF tags by code.
        nodata: GDAL's value for missing pixels, as the text that is stored.
    """

    flavour: Literal["plain", "imagej", "ome"] = "plain"
    interleaved: bool = False
    resolution: tuple[float, float] = (1.0, 1.0)
    resolution_unit: int = 1
    calibration: dict[str, float | str] = {}
    geo: dict[int, tuple[float, ...] | str] = {}
    nodata: str | None = None

    @property
    def suffix(self) -> str:
        """The suffix under which an output keeps the header."""
        return ".tif"

    def placement(self, shape: tuple[int, ...], world: Array | None = None) -> Placement | None:
        """Return where a grid with this header lies on the map, if it does."""
        matrix = self.index_to_map
        if matrix is None or len(shape) != 2:
            return None
        return Placement(matrix, f"EPSG:{self.epsg}" if self.epsg else None)

    @property
    def epsg(self) -> int | None:
        """The code of the coordinate system, if it has one."""
        code = next(filter(None, map(self._geo_key, _EPSG_KEYS)), None)
        return None if code == _USER_DEFINED else code

    @property
    def index_to_map(self) -> Array | None:
        """The (3, 3) matrix from (row, column) to the map coordinates of a pixel's centre."""
        scale, tie = self._numbers(PIXEL_SCALE), self._numbers(TIE_POINTS)
        if TRANSFORMATION in self.geo:
            matrix = self._numbers(TRANSFORMATION).reshape(4, 4)[np.ix_([0, 1, 3], [1, 0, 3])]
        elif scale.size and tie.size:
            x, y = tie[3] - tie[0] * scale[0], tie[4] + tie[1] * scale[1]
            matrix = np.array([[0, scale[0], x], [-scale[1], 0, y], [0, 0, 1]])
        else:
            return None
        centre = 0 if self._geo_key(_RASTER_TYPE) == _PIXEL_IS_POINT else 0.5
        matrix[:, 2] = matrix @ (centre, centre, 1)
        return matrix

    def starting_at(self, corner: Sequence[int]) -> Self:
        """Return the header of the part of the grid whose first pixel has these indices."""
        row, column = corner[-2:]
        ties, matrix, rpc = map(self._numbers, (TIE_POINTS, TRANSFORMATION, RPC))
        ties, scale = ties.reshape(-1, 6), self._numbers(PIXEL_SCALE)
        if scale.size:
            ties[:, 3:5] += scale[:2] * (column, -row)
        else:
            ties[:, :2] -= (column, row)
        if matrix.size:
            matrix[3::4] = matrix.reshape(4, 4) @ (column, row, 0, 1)
        if rpc.size:
            rpc[2:4] -= (row, column)
        tags = {TIE_POINTS: ties.ravel(), TRANSFORMATION: matrix, RPC: rpc}
        moved = {code: tuple(numbers.tolist()) for code, numbers in tags.items() if numbers.size}
        return structs.replace(self, geo=self.geo | moved)

    def _numbers(self, code: int) -> Array:
        return np.array(self.geo.get(code, ()), float)

    def _geo_key(self, key: int) -> int | None:
        directory = self._numbers(GEO_KEYS).astype(int).tolist()
        return dict(zip(directory[4::4], directory[7::4], strict=False)).get(key)
