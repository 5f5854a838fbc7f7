"""The size of a pixel, as a TIFF file's tags, ImageJ description or OME-XML give it."""

from collections.abc import Mapping
from math import inf
from typing import Any

import tifffile

from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.tiff.header import TiffHeader
from smmseg.io.formats.tiff.tags import GEO_TYPES, read_tags
from smmseg.io.units import in_one_unit, seconds

_CALIBRATION = {
    "plain": [],
    "imagej": ["unit", "yunit", "zunit", "spacing", "finterval", "fps", "tunit"],
    "ome": [
        size + unit
        for size in ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement")
        for unit in ("", "Unit")
    ],
}
# The entries for the time between frames and for its unit, and the word for seconds.
_TIMING = {
    "imagej": ("finterval", "tunit", "sec"),
    "ome": ("TimeIncrement", "TimeIncrementUnit", "s"),
}


def read_header(file: tifffile.TiffFile, page: tifffile.TiffPage, swapped: bool) -> TiffHeader:
    """Return what the file says of its grid, with x and y `swapped` if it is stored sideways."""
    flavour: Any = "ome" if file.is_ome else "imagej" if file.is_imagej else "plain"
    entries = entries_of(file)
    calibration = {key: entries[key] for key in _CALIBRATION[flavour] if key in entries}
    x, y = (float(value) if 0 < value < inf else 1.0 for value in page.resolution)
    if swapped:
        swap = str.maketrans("XY", "YX")
        x, y, calibration = y, x, {key.translate(swap): v for key, v in calibration.items()}
    return TiffHeader(
        flavour,
        interleaved=page.axes.endswith("S"),
        resolution=(x, y),
        resolution_unit=int(page.resolutionunit) if "ResolutionUnit" in page.tags else 1,
        calibration=calibration,
        geo=read_tags(page, GEO_TYPES),
    )


def entries_of(file: tifffile.TiffFile) -> dict[str, Any]:
    """Return ImageJ's entries, or what the first image's `Pixels` holds in OME-XML."""
    if not file.ome_metadata:
        return file.imagej_metadata or {}
    images = tifffile.xml2dict(file.ome_metadata)["OME"].get("Image", {})
    return dict((images[0] if isinstance(images, list) else images).get("Pixels", {}))


def geometry_of(header: TiffHeader, shape: tuple[int, ...], world: Array | None = None) -> Geometry:
    """Return the grid, in millimetres if the file gives a length for every axis."""
    spacing, unit = in_one_unit(_pixel_size(header, shape)[-len(shape) :])
    return Geometry(shape, spacing, unit, world, header, header.placement(shape, world))


def _pixel_size(header: TiffHeader, shape: tuple[int, ...]) -> list[tuple[float | None, object]]:
    """Return a size and its unit for z, y and x."""
    entries = header.calibration
    x, y = (1 / pixels for pixels in header.resolution)
    if header.flavour == "imagej":
        sizes = {"zunit": abs(float(entries.get("spacing", 1))), "yunit": y, "unit": x}
        return [(size, entries.get(key, entries.get("unit"))) for key, size in sizes.items()]
    if "PhysicalSizeX" in entries:
        return [
            (float(entries[key]) if key in entries else None, entries.get(f"{key}Unit", "µm"))
            for key in ("PhysicalSizeZ", "PhysicalSizeY", "PhysicalSizeX")
        ]
    y, x = header.map.pixel_size(shape) if header.geo else (y / x, 1.0)
    return [(None, None), (y, None), (x, None)]


def interval_of(entries: Mapping[str, Any]) -> float | None:
    """Return the seconds between frames, given ImageJ's or OME's entries."""
    found = (seconds(entries.get(key), entries.get(unit, "s")) for key, unit, _ in _TIMING.values())
    return next(filter(None, found), None)


def timed(header: TiffHeader, interval: float | None) -> dict[str, float | str]:
    """Return the calibration with this interval, unless it says so already in its own unit."""
    if not interval or interval == interval_of(header.calibration):
        return header.calibration
    key, unit, second = _TIMING[header.flavour]
    return header.calibration | {key: interval, unit: second}


def calibrated(geometry: Geometry, flavour: Any) -> TiffHeader:
    """Return a header that states a grid's spacing in ImageJ's or in OME's way."""
    sizes = dict(zip("XYZ", reversed(geometry.spacing), strict=False))
    unit = geometry.unit or "pixel"
    calibration: dict[str, float | str] = {"unit": unit, "spacing": sizes.get("Z", 1.0)}
    if flavour == "ome":
        calibration = {f"PhysicalSize{axis}": size for axis, size in sizes.items()}
        calibration |= {f"PhysicalSize{axis}Unit": unit for axis in sizes}
    resolution = (1 / sizes["X"], 1 / sizes["Y"])
    return TiffHeader(flavour, resolution=resolution, calibration=calibration)
