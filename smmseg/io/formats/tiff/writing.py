"""Write TIFF in the flavour, calibration and georeferencing of the source, a part at a time."""

from collections.abc import Callable, Iterator
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from smmseg.image import Array
from smmseg.io.formats.maps import MapHeader
from smmseg.io.formats.tiff.calibration import calibrated, timed
from smmseg.io.formats.tiff.header import TiffHeader
from smmseg.io.formats.tiff.metadata import imagej_entries, ome_entries
from smmseg.io.formats.tiff.nodata import Gaps
from smmseg.io.formats.tiff.scans import world_tags
from smmseg.io.formats.tiff.tags import DESCRIPTION, NODATA, XMP, Tags, extratags
from smmseg.io.raster import ALL, Layout, Raster, Regions
from smmseg.metadata import Band, Metadata

_CLASSIC_BYTES = 2**32 - 2**29  # Past this a file may need BigTIFF's offsets.
_NO_UUID = "urn:uuid:00000000-0000-0000-0000-000000000000"  # A random one would differ each run.
_TILE = 512
_LARGE_PAGE = 2**24  # In pixels. Viewers open a larger one quickly only if it is tiled.
_BUFFER_BYTES = 2**25  # Of tiles that wait to be compressed.
_IMAGEJ_COMPRESSIONS = (None, "lzw", "packbits")


def write(path: Path, suffix: str, regions: Regions, *, labels: bool) -> None:
    """Write a file with named axes. Label maps are deflated, and images as their source was."""
    layout = regions.layout
    header, metadata, gaps = _header_for(layout), layout.metadata, Gaps.of(regions, labels)
    imagej, ome = header.flavour == "imagej", header.flavour == "ome"
    axes = _axes(layout, header)
    one_page = header.flavour == "plain" and set(axes) <= set("YXS")
    tags, auxiliary = _gdal_tags(layout, header, one_page)
    tags |= world_tags(layout.geometry)
    if gaps.nodata is not None:
        tags[NODATA] = f"{gaps.nodata:.17g}"
    tile = (_TILE, _TILE) if axes["Y"] * axes["X"] > _LARGE_PAGE and not imagej else None
    bigtiff = layout.nbytes > _CLASSIC_BYTES and not imagej
    colormap = _colormap(layout) if labels and one_page else None
    with tifffile.TiffWriter(path, bigtiff=bigtiff, imagej=imagej, ome=ome) as writer:
        writer.write(
            _pieces(regions, axes, tile, lambda part: part.filled(gaps.nodata or 0)),
            shape=tuple(axes.values()),
            dtype=layout.dtype,
            tile=tile,
            buffersize=_BUFFER_BYTES,
            photometric="rgb" if layout.colour else "minisblack" if colormap is None else "palette",
            colormap=colormap,
            planarconfig=("contig" if [*axes][-1] == "S" else "separate") if "S" in axes else None,
            resolution=header.resolution,
            resolutionunit=header.resolution_unit,
            description=str(tags.pop(DESCRIPTION, "")).encode() or None,
            metadata=None if one_page else _entries(layout, header, axes),
            extratags=[*extratags(tags), *_texts(metadata, tags)],
            software="smmseg",
            **_compression(metadata, imagej, labels),
        )
        if one_page and gaps.any and gaps.nodata is None:
            plane = {axis: axes[axis] for axis in "YX"}
            writer.write(
                _pieces(regions, plane, tile, _mask),
                shape=tuple(plane.values()),
                dtype=bool,
                tile=tile,
                photometric="mask",
                subfiletype=4,
                compression="zlib",
                metadata=None,
            )
    if auxiliary:
        Path(f"{path}.aux.xml").write_bytes(auxiliary)
    if metadata.exif and not bigtiff:
        from smmseg.io.formats.camera import add_exif

        add_exif(path, metadata.exif)


def _header_for(layout: Layout) -> TiffHeader:
    """Return the source's header, in another flavour only if its own cannot hold the rest."""
    geometry, header = layout.geometry, layout.geometry.header
    imagej_types = ("uint8",) if layout.colour else ("uint8", "int16", "uint16", "float32")
    hyperstack = "imagej" if np.dtype(layout.dtype).name in imagej_types else "ome"
    if isinstance(header, MapHeader):
        return TiffHeader(interleaved=header.interleaved)
    if not isinstance(header, TiffHeader):
        plain = geometry.on_map or (geometry.unit is None and set(geometry.spacing) == {1})
        large = prod(geometry.shape[-2:]) > _LARGE_PAGE  # ImageJ has no tiles.
        header = TiffHeader() if plain else calibrated(geometry, "ome" if large else hyperstack)
    if header.flavour == "plain" and not (header.geo or geometry.on_map):
        banded = len(geometry.shape) == 3 and layout.channels > 1 and not layout.colour
        has_interval = layout.frames > 1 and layout.metadata.interval
        measured = has_interval or "cf" in layout.metadata.imagej
        if (banded and not header.interleaved) or measured:
            return calibrated(geometry, hyperstack)
    if header.flavour == "imagej" and hyperstack == "ome":
        return calibrated(geometry, hyperstack)
    return header


def _axes(layout: Layout, header: TiffHeader) -> dict[str, int]:
    """Return the sizes by tifffile's letters, in the order to store them."""
    if header.flavour != "plain":
        order = "TZYXS" if layout.colour else "TZCYX"
    else:
        together = header.interleaved or (layout.colour and not layout.geometry.on_map)
        order = "TZYXS" if together else "TZSYX"
    sizes = dict(zip("ZYX", (1, *layout.geometry.shape)[-3:], strict=True))
    sizes |= {"T": layout.frames, "C": layout.channels, "S": layout.channels}
    return {axis: sizes[axis] for axis in order if sizes[axis] > 1 or axis in "YX"}


def _pieces(
    regions: Regions,
    axes: dict[str, int],
    tile: tuple[int, int] | None,
    stored: Callable[[Raster], Array],
) -> Iterator[Array]:
    """Yield each tile, or else each page, in the file's order."""
    height, width, together = axes["Y"], axes["X"], [*axes][-1] == "S"
    (rows, columns), dims = tile or (height, width), len(regions.layout.geometry.shape)
    outer = [axis for axis in axes if axis in "TZC" or (axis == "S" and tile and not together)]
    for *indices, top, left in product(
        *(range(axes[axis]) for axis in outer), range(0, height, rows), range(0, width, columns)
    ):
        at = {axis: slice(index, index + 1) for axis, index in zip(outer, indices, strict=True)}
        box = at.get("Z", slice(0, 1)), slice(top, top + rows), slice(left, left + columns)
        values = stored(regions.part(box[-dims:], at.get("T", ALL), at.get("C", at.get("S", ALL))))
        samples = values.reshape(-1, *values.shape[-2:])
        yield samples[0] if len(samples) == 1 else np.moveaxis(samples, 0, -1 if together else 0)


def _mask(part: Raster) -> Array:
    if part.valid is None:
        return np.ones(part.geometry.shape, bool)
    return np.asarray(part.valid.all(axis=1))


def _gdal_tags(layout: Layout, header: TiffHeader, one_page: bool) -> tuple[Tags, bytes | None]:
    """Return the tags for the georeferencing and, where GDAL will read them, the bands' names."""
    geometry = layout.geometry
    own = geometry.header if isinstance(geometry.header, MapHeader) else header.map
    metadata = layout.metadata if one_page else Metadata()
    place = own.following(geometry)
    if not (place.georeferenced or metadata.tags or any(b != Band() for b in metadata.bands)):
        return {}, None
    from smmseg.io.formats.maps.tags import tags_for

    tags, auxiliary = tags_for(place, metadata, layout.channels)
    return tags | (header.system_tags if place.crs == own.crs else {}), auxiliary


def _entries(layout: Layout, header: TiffHeader, axes: dict[str, int]) -> dict[str, Any]:
    """Return what tifffile turns into the description of the axes."""
    entries: dict[str, Any] = {"axes": "".join(axes)}
    if header.flavour == "plain":
        return entries
    entries |= timed(header, layout.metadata.interval if layout.frames > 1 else None)
    channels = axes.get("C", 1)
    if header.flavour == "ome":
        return entries | ome_entries(layout.metadata, channels) | {"UUID": _NO_UUID}
    entries |= imagej_entries(layout.metadata, channels, prod(axes.get(axis, 1) for axis in "TZC"))
    texts = {k: _ascii(v) for k, v in entries.items() if isinstance(v, str) and k != "Info"}
    return entries | texts


def _ascii(text: str) -> str:
    """ImageJ's description must be ASCII, so it escapes the micro sign and its like."""
    return "".join(letter if letter.isascii() else f"\\u{ord(letter):04X}" for letter in text)


def _texts(metadata: Metadata, tags: Tags) -> list[Any]:
    texts = [
        (code, "s", 0, text, True) for code, text in metadata.tiff_texts.items() if code not in tags
    ]
    return [*texts, (XMP, "B", len(metadata.xmp), metadata.xmp, True)] if metadata.xmp else texts


def _compression(metadata: Metadata, imagej: bool, labels: bool) -> dict[str, Any]:
    scheme = metadata.compression
    foreign = imagej and scheme not in _IMAGEJ_COMPRESSIONS
    if scheme == "zlib" or foreign or (labels and not scheme):
        return {"compression": "zlib", "compressionargs": {"level": 1}}
    return {"compression": scheme}


def _colormap(layout: Layout) -> Array | None:
    """Return a label map's own palette as TIFF stores it."""
    dtype, palette = np.dtype(layout.dtype), layout.metadata.palette
    if not palette or dtype not in (np.uint8, np.uint16):
        return None
    colormap = np.zeros((3, 256**dtype.itemsize), np.uint16)
    colormap[:, : len(palette)] = np.transpose(palette)[:, : colormap.shape[1]] * 257
    return colormap
