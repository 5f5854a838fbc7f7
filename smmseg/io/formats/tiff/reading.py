"""Read TIFF: which pages are the image, what their axes are, and whose file it is to read."""

import struct
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPageSeries

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.maps import sidecars
from smmseg.io.formats.tiff.calibration import geometry_of, read_header
from smmseg.io.formats.tiff.metadata import read_metadata
from smmseg.io.formats.tiff.samples import FAX, check_decodable, interpreted, without_alpha
from smmseg.io.formats.tiff.scans import read_world
from smmseg.io.formats.tiff.tags import GDAL_METADATA, GEO_TYPES
from smmseg.io.raster import ALL, TRUNCATED, Admit, Raster, Regions, whole

_ORDER = "TCSZYX"  # Time, channels, a page's samples, slices, rows, columns.


def read(path: Path, format: str, admit: Admit, *, labels: bool) -> Regions:
    """Open the full-size pages. With `labels`, palettes and MinIsWhite are not applied."""
    with ExitStack() as stack:
        file = stack.enter_context(tifffile.TiffFile(path))
        _check_complete(file)
        if file.ome_metadata:
            from smmseg.io.formats.tiff.ome_sets import own_description

            if xml := own_description(file.ome_metadata, path):
                file = stack.enter_context(tifffile.TiffFile(path, omexml=xml))
        parts = _full_size(file)
        if _is_gdals(file, parts, path):
            from smmseg.io.formats.maps.codec import MapFile

            known = read_metadata(file, parts[0].keyframe, path)
            texts = {code: text for code, text in known.tiff_texts.items() if code != GDAL_METADATA}
            return MapFile(path, format, replace(known, tiff_texts=texts), labels=labels)
        pages = Pages(path, file, parts, labels)
        if pages.chunks:
            weakref.finalize(pages, stack.pop_all().close)
            return pages
        layout = pages.layout
        admit(layout.frames, layout.channels, layout.geometry.shape, layout.dtype)
        upright = whole(pages).upright(pages.orientation)
        header = read_header(file, parts[0].keyframe, swapped=pages.orientation in range(5, 9))
    return replace(upright, geometry=geometry_of(header, upright.geometry.shape))


def _is_gdals(file: tifffile.TiffFile, parts: list[TiffPageSeries], path: Path) -> bool:
    """Whether it is one page with something that only GDAL defines. GDAL joins no pages."""
    page = parts[0].keyframe
    if len(parts) > 1 or parts[0].size != page.size or page.index or file.is_imagej or file.is_ome:
        return False
    tagged = any(code in page.tags for code in (*GEO_TYPES, GDAL_METADATA))
    return tagged or page.compression == COMPRESSION.LERC or bool(sidecars(path))


class Pages:
    """The pages of an open file as one image, in its stored orientation."""

    def __init__(
        self, path: Path, file: tifffile.TiffFile, parts: list[TiffPageSeries], labels: bool
    ) -> None:
        self._path, self._parts, self._axes = path, parts, _axes(parts)
        self._page = page = parts[0].keyframe
        check_decodable(page)
        frames, channels, samples, depth, *plane = (self._axes.get(axis, 1) for axis in _ORDER)
        grid = (depth, *plane) if depth > 1 else tuple(plane)
        header = read_header(file, page, swapped=False)
        self._masks = [s for s in file.series if s.keyframe.is_mask and s.shape == grid]
        self._as_stored = labels or (file.is_imagej and page.photometric == PHOTOMETRIC.PALETTE)
        self._metadata = read_metadata(file, page, path)
        # GIS tools ignore the orientation tag: georeferencing already says which way is up.
        self.orientation = 1 if header.geo else int(page.tags.valueof("Orientation", 1))

        geometry = geometry_of(header, grid, read_world(page))
        nothing = np.zeros((0, channels * samples, *[1] * len(grid)), parts[0].dtype)
        self.layout = replace(self._meant(nothing, geometry).layout, frames=frames)
        named = self.layout.channels > 1 and not self.layout.colour and header.flavour != "plain"
        self._paged = depth > 1 and not named and geometry.world is None

        piecewise = len(parts) == 1 and page.compression not in FAX and self.orientation == 1
        rows = 1 if parts[0].dataoffset is not None else min(page.rowsperstrip, plane[0])
        piece = (page.tilelength, page.tilewidth) if page.is_tiled else (rows, plane[1])
        self.chunks = (1, *piece)[-len(grid) :] if piecewise else None

    def part(self, box: Sequence[slice], frames: slice = ALL, channels: slice = ALL) -> Raster:
        """Return the pixels in a box."""
        geometry = self.layout.geometry.cropped(box)
        wanted = dict(zip("ZYX"[-len(box) :], box, strict=True)) | {"T": frames}
        sizes = {axis: len(range(n)[wanted.get(axis, ALL)]) for axis, n in self._axes.items()}
        order = [list(sizes).index(axis) for axis in _ORDER if axis in sizes]
        stored = self._stored(wanted).reshape(list(sizes.values())).transpose(order)
        raster = self._meant(stored.reshape(sizes.get("T", 1), -1, *geometry.shape), geometry)
        for mask in self._masks:
            raster = raster.masked(_selected(mask, wanted)[None, None] > 0)
        return replace(raster, paged=self._paged).part(geometry.whole, channels=channels)

    def _stored(self, wanted: Mapping[str, slice]) -> Array:
        """Return the samples in the order of `_axes`. Without `chunks`, all must be wanted."""
        if self._page.compression in FAX:
            from imagecodecs import tiff_decode  # libtiff: tifffile's fax decoder can lose rows.

            content, pages = self._path.read_bytes(), (p for s in self._parts for p in s if p)
            return np.stack([tiff_decode(content, page.index) for page in pages])
        if len(self._parts) > 1:
            return np.stack([series.asarray() for series in self._parts])
        return _selected(self._parts[0], wanted)

    def _meant(self, samples: Array, geometry: Geometry) -> Raster:
        raster = without_alpha(Raster(samples, geometry, metadata=self._metadata), self._page)
        return interpreted(raster.without_nodata(), self._page, self._as_stored)


def _check_complete(file: tifffile.TiffFile) -> None:
    """Refuse a file that ends early, of which tifffile would return the pages that are left."""
    handle, pages = file.filehandle, len(file.pages)
    if not pages:
        raise InputError(TRUNCATED)
    handle.seek(file.pages.next_page_offset or 0)
    link = handle.read(file.tiff.offsetsize)
    if len(link) < file.tiff.offsetsize or struct.unpack(file.tiff.offsetformat, link)[0]:
        raise InputError(TRUNCATED)
    for page in (file.pages[0], file.pages[-1]):
        segments = zip(page.dataoffsets, page.databytecounts, strict=False)
        if max(map(sum, segments), default=handle.size + 1) > handle.size:
            raise InputError(TRUNCATED)
    if (file.imagej_metadata or {}).get("images", 1) > pages and file.series[0].kind != "imagej":
        raise InputError(TRUNCATED)


def _full_size(file: tifffile.TiffFile) -> list[TiffPageSeries]:
    """Return the series that make up the image, without masks, overviews and thumbnails."""
    series = [s for s in file.series if not (s.keyframe.is_reduced or s.keyframe.is_mask)]
    series = series or file.series[:1]
    width = max(s.keyframe.imagewidth for s in series)
    parts = [s for s in series if 2 * s.keyframe.imagewidth > width + 1] or series
    if len(parts) > 1 and (file.is_ome or len({(s.shape, s.dtype) for s in parts}) > 1):
        raise InputError(f"it holds {len(parts)} separate images; save each as a file")
    if file.is_ome and any(page is None for page in parts[0]):
        raise InputError("some planes that its OME-XML lists are missing")
    return parts


def _axes(parts: list[TiffPageSeries]) -> dict[str, int]:
    """Return sizes by letter of `_ORDER`, as stored."""
    stored = [("I", len(parts)), *zip(parts[0].axes, parts[0].shape, strict=True)]
    kept = [(axis, size) for axis, size in stored if size != 1]
    axes = {_letter(axis): size for axis, size in kept}
    if len(axes) < len(kept):
        shape = " x ".join(str(size) for _, size in kept)
        raise InputError(
            f"it does not say which axes of its {shape} array are slices, channels or time; "
            "save it as an ImageJ hyperstack or as OME-TIFF"
        )
    return axes


def _selected(series: TiffPageSeries, wanted: Mapping[str, slice]) -> Array:
    """Return a part of a series, decoding only the tiles or strips that it touches."""
    key = tuple(wanted.get(_letter(axis), ALL) for axis in series.axes)
    sizes = zip(key, series.shape, strict=True)
    if all(part.indices(size) == (0, size, 1) for part, size in sizes):
        return series.asarray()
    file = series.keyframe.parent
    if series.dataoffset is not None:  # Uncompressed, and often as one strip.
        dtype, path = series.dtype.newbyteorder(file.byteorder), file.filehandle.path
        return np.array(np.memmap(path, dtype, "r", series.dataoffset, series.shape)[key])
    import zarr

    with series.aszarr(level=0) as store:
        return np.asarray(zarr.open_array(store, mode="r")[key])


def _letter(axis: str) -> str:
    """Return the letter of `_ORDER` for one of tifffile's. Pages that have no name are slices."""
    return axis if axis in _ORDER else "C" if axis == "E" else "Z"
