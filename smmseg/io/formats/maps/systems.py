"""Coordinate systems, each named as "EPSG:32633" or in WKT. rasterio loads on first need."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.image import Array

_WGS84_RADIUS, _WGS84_ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014


def same_crs(first: str | None, second: str | None) -> bool:
    """Whether two names mean one coordinate system."""
    return first == second or bool(first and second and parsed(first) == parsed(second))


def reproject_points(points: ArrayLike, source: str | None, target: str | None) -> Array:
    """Return (2, N) map coordinates in another system, infinite where it does not reach.

    If either system is unknown, it is taken to be the other.
    """
    points = np.asarray(points, float)
    if not (source and target) or same_crs(source, target):
        return points
    from rasterio._err import CPLE_AppDefinedError, CPLE_NotSupportedError
    from rasterio.warp import transform

    from smmseg.io.formats.maps.offline import offline

    def moved(some: Array) -> Array:
        try:
            return np.array(transform(parsed(source), parsed(target), *some))
        except CPLE_NotSupportedError:  # Nothing leads from one system to the other.
            return np.full_like(some, np.inf)
        except CPLE_AppDefinedError:  # One point out of reach fails all that come with it.
            if some.shape[1] == 1:
                return np.full_like(some, np.inf)
            return np.hstack([moved(half) for half in np.array_split(some, 2, axis=1)])

    with offline():
        return moved(points)


def metres_per_unit(crs: str | None, y: float) -> tuple[float, float]:
    """Return the metres in one unit of x and of y, at this northing or latitude.

    For a projected system these are the metres of its own grid. An unknown system gives 1.
    """
    if not crs:
        return 1.0, 1.0
    system = parsed(crs)
    size = float(system.units_factor[1])  # In metres, or in radians.
    if not system.is_geographic:
        return size, size
    flattening = 1 - _WGS84_ECCENTRICITY_SQUARED * np.sin(y * size) ** 2
    parallel = _WGS84_RADIUS / flattening**0.5 * abs(np.cos(y * size))
    meridian = _WGS84_RADIUS * (1 - _WGS84_ECCENTRICITY_SQUARED) / flattening**1.5
    return float(size * parallel), float(size * meridian)


@cache
def parsed(name: str) -> Any:
    """Return rasterio's CRS. Its own parser of names would also take a URL, and fetch it."""
    from rasterio import Env
    from rasterio.crs import CRS

    code = name.removeprefix("EPSG:")
    try:
        with Env():
            return CRS.from_epsg(int(code)) if code.isdecimal() else CRS.from_wkt(name)
    except ValueError:
        raise InputError(f"{name!r:.60} is not a coordinate system that GDAL knows") from None


def name_of(system: Any) -> str | None:
    """Return the name of rasterio's CRS."""
    if not system:
        return None
    code = system.to_epsg(confidence_threshold=100)
    return f"EPSG:{code}" if code else str(system.to_wkt(version="WKT2_2019"))
