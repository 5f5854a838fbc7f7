"""Between a rasterio data set and our header and metadata, in both directions."""

from typing import Any

from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS

from smmseg.io.formats.maps.header import MapHeader
from smmseg.io.formats.maps.systems import name_of, parsed
from smmseg.metadata import Band, Metadata

# Items that describe the grid, the file's layout or the old values, and so are not repeated.
_OUTDATED = (
    "AREA_OR_POINT",
    "STATISTICS_",
    "TIFFTAG_SOFTWARE",
    "TIFFTAG_MINSAMPLEVALUE",
    "TIFFTAG_MAXSAMPLEVALUE",
    "EXIF_",
    "TIFFTAG_XRESOLUTION",
    "TIFFTAG_YRESOLUTION",
    "TIFFTAG_RESOLUTIONUNIT",
)
_TIFFFILE_SHAPE = '{"shape"'


def header_of(dataset: Any) -> MapHeader:
    """Return the georeferencing."""
    points, their_system = dataset.gcps
    placed = not (dataset.transform.is_identity or dataset.transform.is_degenerate)
    return MapHeader(
        name_of(dataset.crs or their_system),
        tuple(dataset.transform)[:6] if placed else None,
        () if placed else tuple((p.row, p.col, p.x, p.y, p.z or 0.0) for p in points),
        dataset.tags(ns="RPC"),
        point_samples=dataset.tags().get("AREA_OR_POINT") == "Point",
        interleaved=dataset.tags(ns="IMAGE_STRUCTURE").get("INTERLEAVE") == "PIXEL",
    )


def bands_of(dataset: Any) -> list[Band]:
    """Return the name and calibration of every band."""
    columns = dataset.descriptions, dataset.scales, dataset.offsets, dataset.units
    return [
        Band(name, scale, offset, unit or None, tags_of(dataset, number))
        for number, (name, scale, offset, unit) in enumerate(zip(*columns, strict=True), 1)
    ]


def tags_of(dataset: Any, band: int = 0) -> dict[str, str]:
    """Return the metadata items of a band, or of the whole file, that hold for an output too."""
    return {
        key: value
        for key, value in dataset.tags(band).items()
        if not key.startswith(_OUTDATED) and not value.startswith(_TIFFFILE_SHAPE)
    }


def describe(dataset: Any, header: MapHeader, metadata: Metadata) -> None:
    """Give a data set that is being written its georeferencing, calibration and tags."""
    system = header.crs and parsed(header.crs)
    if header.control_points:
        points = [GroundControlPoint(*point) for point in header.control_points]
        dataset.gcps = points, system or CRS()
    elif system:
        dataset.crs = system
    if header.transform:
        dataset.transform = Affine(*header.transform)
    if header.rpcs:
        dataset.update_tags(ns="RPC", **header.rpcs)
    if header.point_samples:
        dataset.update_tags(AREA_OR_POINT="Point")
    dataset.update_tags(**metadata.tags)
    if len(bands := metadata.bands) == dataset.count:
        dataset.scales, dataset.offsets = [b.scale for b in bands], [b.offset for b in bands]
        for number, band in enumerate(bands, 1):
            dataset.set_band_description(number, band.name or "")
            dataset.set_band_unit(number, band.unit or "")
            dataset.update_tags(number, **band.tags)
