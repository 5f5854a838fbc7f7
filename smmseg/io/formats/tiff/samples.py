"""What a TIFF page's samples mean: alpha, inks, palette indices or inverted grey."""

from dataclasses import replace
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from smmseg.errors import InputError
from smmseg.image import Array
from smmseg.io.raster import Raster, looked_up

FAX = (COMPRESSION.CCITTRLE, COMPRESSION.CCITT_T4, COMPRESSION.CCITT_T6)
_ROWS = 64
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE)


def check_decodable(page: TiffPage) -> None:
    """Refuse a compression or a colour space that is not read."""
    if page.compression == COMPRESSION.OJPEG:
        raise InputError("it uses the obsolete old-style JPEG compression; save it with Deflate")
    jpeg_colour = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    inks = page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4
    if not (page.photometric in (*_GREY, PHOTOMETRIC.RGB) or jpeg_colour or inks):
        space = getattr(page.photometric, "name", page.photometric)
        raise InputError(f"its colour space, {space}, is not supported; save it as RGB or grey")
    if page.compression not in FAX and page.compression not in tifffile.TIFF.DECOMPRESSORS:
        scheme = getattr(page.compression, "name", page.compression)
        raise InputError(f"its compression, {scheme}, is not supported; save it with Deflate")


def without_alpha(raster: Raster, page: TiffPage) -> Raster:
    """Turn alpha samples into validity."""
    extras = enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples))
    alphas = [index for index, meaning in extras if meaning in _ALPHA]
    if not alphas:
        return raster
    is_alpha = np.isin(np.arange(raster.values.shape[1]) % page.samplesperpixel, alphas)
    opaque = np.asarray((raster.values[:, is_alpha] > 0).all(axis=1, keepdims=True))
    return replace(raster, values=raster.values[:, ~is_alpha]).masked(opaque)


def interpreted(raster: Raster, page: TiffPage, as_stored: bool) -> Raster:
    """Turn stored samples into grey, RGB or bands."""
    values = raster.values
    colour = page.photometric not in _GREY
    # The sum of the darkest and the brightest value, about which an image is inverted.
    white = {"i": -1, "f": 1}.get(values.dtype.kind, 2**page.bitspersample - 1)
    if page.photometric == PHOTOMETRIC.SEPARATED:
        values = _cmyk_to_rgb(values, white)
    elif page.photometric == PHOTOMETRIC.PALETTE and not as_stored:
        indices = values[:, 0].view(np.uint8) if values.dtype == bool else values[:, 0]
        values, colour = np.moveaxis(looked_up(_palette(page), indices), 0, 1), True
    elif page.photometric == PHOTOMETRIC.MINISWHITE and not as_stored:
        values = ~values if values.dtype == bool else white - values
    metadata = raster.metadata
    if len(metadata.bands) not in (0, values.shape[1]):
        metadata = replace(metadata, bands=())
    if page.photometric == PHOTOMETRIC.PALETTE and not colour:
        metadata = replace(metadata, palette=tuple(map(tuple, _palette(page).tolist())))
    return replace(raster, values=values, colour=colour and values.shape[1] == 3, metadata=metadata)


def _cmyk_to_rgb(inks: Array, full: int) -> Array:
    rgb = np.empty_like(inks[:, :3])
    for row in range(0, inks.shape[-2], _ROWS):  # All at once, the floats take ten times the file.
        some = inks[..., row : row + _ROWS, :]
        light = (full - some[:, :3]) * (1 - some[:, 3:4] / np.float32(full))
        rgb[..., row : row + _ROWS, :] = light if inks.dtype.kind == "f" else np.rint(light)
    return rgb


def _palette(page: Any) -> Array:
    """Return (entries, 3) in 8 bits. The standard has 16, but some writers store 8."""
    colours: Array = page.colormap.T
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
