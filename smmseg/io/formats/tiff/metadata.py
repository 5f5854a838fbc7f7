"""What a TIFF file's tags, ImageJ description or OME-XML say beside the pixels."""

from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
import tifffile

from smmseg.geometry import Geometry
from smmseg.io.formats.tiff import header as headers
from smmseg.io.formats.tiff.header import TiffHeader

NODATA, GDAL_METADATA = 42113, 42112
GEO_TYPES = {
    headers.PIXEL_SCALE: "d",
    headers.TIE_POINTS: "d",
    headers.TRANSFORMATION: "d",
    headers.GEO_KEYS: "H",
    headers.GEO_NUMBERS: "d",
    headers.GEO_TEXT: "s",
    headers.RPC: "d",
}

_CALIBRATION = {
    "plain": [],
    "imagej": ["unit", "yunit", "zunit", "spacing", "finterval", "fps", "tunit"],
    "ome": [
        size + unit
        for size in ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement")
        for unit in ("", "Unit")
    ],
}
_IMAGEJ_NOTES = ("Info", "Labels", "LUTs", "Ranges", "mode", "min", "max")
_MICRONS = ("µm", "μm", "um", "micron", "microns", r"\u00B5m", r"\u03BCm")
_MILLIMETRES = {"nm": 1e-6, "mm": 1.0, "cm": 10.0, "m": 1e3} | dict.fromkeys(_MICRONS, 1e-3)


def read_header(file: tifffile.TiffFile, page: tifffile.TiffPage, swapped: bool) -> TiffHeader:
    """Return what the file says of its grid, with x and y `swapped` if it is stored sideways."""
    flavour: Any = "ome" if file.is_ome else "imagej" if file.is_imagej else "plain"
    entries = _ome_pixels(file) if file.is_ome else file.imagej_metadata or {}
    calibration = {key: entries[key] for key in _CALIBRATION[flavour] if key in entries}
    if flavour == "imagej":  # Its description must be ASCII, so ImageJ escapes the micro sign.
        calibration = {k: _ascii(v) if isinstance(v, str) else v for k, v in calibration.items()}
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
        geo={code: _geo_value(page, code) for code in GEO_TYPES if code in page.tags},
        nodata=page.tags.valueof(NODATA),
    )


def _ascii(text: str) -> str:
    return "".join(letter if letter.isascii() else f"\\u{ord(letter):04X}" for letter in text)


def _geo_value(page: tifffile.TiffPage, code: int) -> tuple[float, ...] | str:
    value = page.tags[code].value
    if code != headers.GEO_TEXT:
        return tuple(map(float, np.ravel(value)))
    return value if isinstance(value, str) else value.decode("latin-1")


def read_notes(file: tifffile.TiffFile, page: tifffile.TiffPage) -> dict[str, Any]:
    """Return the names and display settings of the bands, as `tifffile.imwrite` takes them."""
    metadata = {k: v for k, v in (file.imagej_metadata or {}).items() if k in _IMAGEJ_NOTES}
    channels = _ome_pixels(file).get("Channel") if file.is_ome else None
    if isinstance(channels, list) and all("Name" in channel for channel in channels):
        metadata = {"Channel": {"Name": [str(channel["Name"]) for channel in channels]}}
    return {"metadata": metadata, "gdal": page.tags.valueof(GDAL_METADATA)}


def _ome_pixels(file: tifffile.TiffFile) -> dict[str, Any]:
    images = tifffile.xml2dict(file.ome_metadata or "")["OME"].get("Image", {})
    return dict((images[0] if isinstance(images, list) else images).get("Pixels", {}))


def geometry_of(header: TiffHeader, shape: tuple[int, ...]) -> Geometry:
    """Return the grid, in millimetres if the file gives a length for every axis."""
    sizes, units = zip(*_pixel_size(header)[-len(shape) :], strict=True)
    geometry = Geometry(shape, sizes, header=header, placement=header.placement(shape))
    if not all(0 < size < inf for size in sizes):
        return replace(geometry, spacing=(1.0,) * len(shape))
    if not all(unit in _MILLIMETRES for unit in units):
        return geometry
    spacing = tuple(size * _MILLIMETRES[unit] for size, unit in zip(sizes, units, strict=True))
    return replace(geometry, spacing=spacing, unit="mm")


def _pixel_size(header: TiffHeader) -> list[tuple[float, object]]:
    """Return a size and its unit for z, y and x. Slices of unknown depth are one pixel deep."""
    entries = header.calibration
    x, y = (1 / pixels for pixels in header.resolution)
    if header.flavour == "imagej":
        sizes = {"zunit": abs(float(entries.get("spacing", 1))), "yunit": y, "unit": x}
        return [(size, entries.get(key, entries.get("unit"))) for key, size in sizes.items()]
    if "PhysicalSizeX" in entries:
        width = float(entries["PhysicalSizeX"])
        return [
            (float(entries[key]), entries.get(f"{key}Unit", "µm"))
            if key in entries
            else (width, None)
            for key in ("PhysicalSizeZ", "PhysicalSizeY", "PhysicalSizeX")
        ]
    matrix = header.index_to_map
    y, x = (y / x, 1.0) if matrix is None else np.linalg.norm(matrix[:2, :2], axis=0).tolist()
    return [(x, None), (y, None), (x, None)]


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
