"""Read TIFF: which pages are the image, what their axes are and what their samples mean."""

import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage, TiffPageSeries

from smmseg.errors import InputError
from smmseg.image import Array
from smmseg.io.formats.tiff.header import GEO_KEYS
from smmseg.io.formats.tiff.metadata import geometry_of, read_header, read_notes
from smmseg.io.raster import TRUNCATED, Admit, Raster

_ORDER = "TCSZYX"  # Time, channels, a page's samples, slices, rows, columns.
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_FAX = (COMPRESSION.CCITTRLE, COMPRESSION.CCITT_T4, COMPRESSION.CCITT_T6)
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE)


def read(path: Path, format: str, admit: Admit, *, labels: bool) -> Raster:
    """Read the full-size pages. With `labels`, palettes and MinIsWhite are not applied."""
    with tifffile.TiffFile(path) as file:
        _check_complete(file)
        parts = _full_size(file)
        page = parts[0].keyframe
        _check_decodable(page)
        axes = _axes(parts)
        frames, channels, samples, depth, *plane = (axes.get(axis, 1) for axis in _ORDER)
        grid = (depth, *plane) if depth > 1 else tuple(plane)
        admit(frames, channels * samples, grid, parts[0].dtype)

        stored = _decoded(path, parts)
        order = [list(axes).index(axis) for axis in _ORDER if axis in axes]
        values = stored.reshape(*axes.values()).transpose(order).reshape(frames, -1, *grid)
        # GIS tools ignore the orientation tag: georeferencing already says which way is up.
        orientation = 1 if GEO_KEYS in page.tags else int(page.tags.valueof("Orientation", 1))
        header = read_header(file, page, swapped=orientation in range(5, 9))
        raster = Raster(values, geometry_of(header, grid), notes=read_notes(file, page))
        raster = _without_missing(_without_alpha(raster, page), file, header.nodata)
        false_colour = file.is_imagej and page.photometric == PHOTOMETRIC.PALETTE
        raster = _interpreted(raster, page, as_stored=labels or false_colour)
    upright = raster.upright(orientation)
    named_channels = raster.values.shape[1] > 1 and not raster.colour and header.flavour != "plain"
    geometry = geometry_of(header, upright.geometry.shape)
    return replace(upright, geometry=geometry, paged=depth > 1 and not named_channels)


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


def _check_decodable(page: TiffPage) -> None:
    if page.compression == COMPRESSION.OJPEG:
        raise InputError("it uses the obsolete old-style JPEG compression; save it with Deflate")
    jpeg_colour = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    inks = page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4
    if not (page.photometric in (*_GREY, PHOTOMETRIC.RGB) or jpeg_colour or inks):
        space = getattr(page.photometric, "name", page.photometric)
        raise InputError(f"its colour space, {space}, is not supported; save it as RGB or grey")
    if page.compression not in _FAX and page.compression not in tifffile.TIFF.DECOMPRESSORS:
        scheme = getattr(page.compression, "name", page.compression)
        raise InputError(f"its compression, {scheme}, is not supported; save it with Deflate")


def _axes(parts: list[TiffPageSeries]) -> dict[str, int]:
    """Return sizes by letter of `_ORDER`, as stored. Pages that have no name are slices."""
    stored = [("I", len(parts)), *zip(parts[0].axes, parts[0].shape, strict=True)]
    kept = [(axis, size) for axis, size in stored if size != 1]
    axes = {axis if axis in _ORDER else "C" if axis == "E" else "Z": size for axis, size in kept}
    if len(axes) < len(kept):
        shape = " x ".join(str(size) for _, size in kept)
        raise InputError(
            f"it does not say which axes of its {shape} array are slices, channels or time; "
            "save it as an ImageJ hyperstack or as OME-TIFF"
        )
    return axes


def _decoded(path: Path, parts: list[TiffPageSeries]) -> Array:
    """Return the stored samples, in the order of `_axes`."""
    if parts[0].keyframe.compression in _FAX:
        from imagecodecs import tiff_decode  # libtiff: tifffile's fax decoder can lose rows.

        content = path.read_bytes()
        return np.stack([tiff_decode(content, page.index) for s in parts for page in s if page])
    return parts[0].asarray() if len(parts) == 1 else np.stack([s.asarray() for s in parts])


def _without_missing(raster: Raster, file: tifffile.TiffFile, nodata: str | None) -> Raster:
    """Apply GDAL's two marks of missing pixels: a value, and a mask in a page of its own."""
    if nodata:
        raster = raster.masked(raster.values != float(nodata.replace(",", ".")))
    for series in file.series:
        if series.keyframe.is_mask and series.shape == raster.geometry.shape:
            raster = raster.masked(series.asarray()[None, None] > 0)
    return raster


def _without_alpha(raster: Raster, page: TiffPage) -> Raster:
    """Turn alpha samples into validity."""
    extras = enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples))
    alphas = [index for index, meaning in extras if meaning in _ALPHA]
    if not alphas:
        return raster
    is_alpha = np.isin(np.arange(raster.values.shape[1]) % page.samplesperpixel, alphas)
    opaque = np.asarray((raster.values[:, is_alpha] > 0).all(axis=1, keepdims=True))
    return replace(raster, values=raster.values[:, ~is_alpha]).masked(opaque)


def _interpreted(raster: Raster, page: TiffPage, as_stored: bool) -> Raster:
    """Turn stored samples into grey, RGB or bands."""
    values = raster.values
    colour = page.photometric not in _GREY
    # The sum of the darkest and the brightest value, about which an image is inverted.
    white = {"i": -1, "f": 1}.get(values.dtype.kind, 2**page.bitspersample - 1)
    if page.photometric == PHOTOMETRIC.SEPARATED:
        values = _cmyk_to_rgb(values, white)
    elif page.photometric == PHOTOMETRIC.PALETTE and not as_stored:
        values, colour = np.moveaxis(_palette(page).take(values[:, 0], axis=1), 0, 1), True
    elif page.photometric == PHOTOMETRIC.MINISWHITE and not as_stored:
        values = ~values if values.dtype == bool else white - values
    return replace(raster, values=values, colour=colour and values.shape[1] == 3)


def _cmyk_to_rgb(inks: Array, full: int) -> Array:
    light: Array = (full - inks[:, :3]) * (1 - inks[:, 3:4] / np.float32(full))
    return np.asarray(light if inks.dtype.kind == "f" else np.rint(light), inks.dtype)


def _palette(page: Any) -> Array:
    """Return (3, entries) in 8 bits. The standard has 16, but some writers store 8."""
    colours: Array = page.colormap
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
