"""PNG, JPEG, BMP, GIF and WebP, through Pillow."""

import struct
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from PIL.ImageFile import ImageFile

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.camera import kept_exif
from smmseg.io.formats.format import scaled_pixels, unturned
from smmseg.io.formats.maps import sidecars
from smmseg.io.palette import label_colours
from smmseg.io.raster import Admit, Raster, Regions, stored_indices, whole
from smmseg.metadata import Metadata

_ORIENTATION = 274
_PLUGINS = {"PNG": "Png", "JPEG": "Jpeg", "BMP": "Bmp", "GIF": "Gif", "WebP": "WebP"}
_STRETCH = {"1": 255, "L;2": 85, "L;4": 17}  # Decoders spread few bits over 0..255.
_JFIF_MILLIMETRES = {1: 25.4, 2: 10.0}  # By the density's unit: inches and centimetres.
_QUICK = 1  # The zlib level.
_XMP_KEY = "XML:com.adobe.xmp"
_JPEG_SEGMENT = 65_504  # The most EXIF or XMP that a JPEG holds.


def read(path: Path, format: str, admit: Admit, *, labels: bool) -> Regions:
    """Read a picture upright. With `labels`, a palette gives indices instead of colours."""
    if sidecars(path):
        from smmseg.io.formats.maps import codec

        return codec.read(path, format, admit, labels=labels)
    with _opened(path, format) as picture:
        layout = picture.tile[0].args if format == "PNG" else picture.mode
        channels = 3 if picture.mode == "P" and not labels else len(picture.getbands())
        admit(1, channels, (picture.height, picture.width), "u2" if ";16" in layout else "u1")
        if getattr(picture, "is_animated", False):
            raise InputError("an animation; save its frames as files or as a multi-page TIFF")
        picture.load()
        pixels = _pixels(path, picture, layout, labels)
        if labels and layout in _STRETCH:
            pixels = pixels // _STRETCH[layout]
        exif = _exif(picture)
        metadata = Metadata(exif=kept_exif(exif), xmp=unturned(picture.info.get("xmp")))
        if labels and picture.mode == "P":
            colours = np.reshape(picture.getpalette(), (-1, 3)).tolist()
            metadata = replace(metadata, palette=tuple(map(tuple, colours)))
        raster = replace(Raster.of_picture(pixels), metadata=metadata)
        return raster.upright(exif.get(_ORIENTATION, 1))


def _opened(path: Path, format: str) -> Any:
    # PIL.Image.open would load other plugins too, and apply a pixel limit below ours.
    plugin: Any = import_module(f"PIL.{_PLUGINS[format]}ImagePlugin")
    if format == "PNG":  # Photoshop's history alone can pass Pillow's limit of 1 MB on one text.
        plugin.MAX_TEXT_CHUNK = max(plugin.MAX_TEXT_CHUNK, plugin.MAX_TEXT_MEMORY)
    return getattr(plugin, f"{_PLUGINS[format]}ImageFile")(path)


def _exif(picture: ImageFile) -> PIL.Image.Exif:
    """Return the EXIF block. Viewers show a picture whose block is malformed as if it had none."""
    with suppress(SyntaxError, ValueError, struct.error):
        return picture.getexif()
    return PIL.Image.Exif()


def _pixels(path: Path, picture: ImageFile, layout: str, labels: bool) -> Array:
    keyed = "transparency" in picture.info
    if picture.mode == "P":
        return np.asarray(picture if labels else picture.convert("RGBA" if keyed else "RGB"))
    if picture.format == "PNG" and (keyed or layout in ("LA;16B", "RGB;16B", "RGBA;16B")):
        from imagecodecs import png_decode  # Pillow drops the low bytes, and the transparent key.

        return np.asarray(png_decode(path.read_bytes()))
    plain = {"1": "L", "CMYK": "RGB"}.get(picture.mode, "LA" if keyed else None)
    return np.asarray(picture.convert(plain) if plain else picture)


def write(path: Path, suffix: str, regions: Regions, *, labels: bool) -> None:
    """Write a PNG, transparent where there is no data, or a JPEG."""
    raster = whole(regions)
    pixels, metadata = raster.as_picture(), raster.metadata
    if suffix != ".png":
        from imageio.v3 import imwrite

        blocks = {"exif": metadata.exif, "xmp": metadata.xmp}
        kept: Any = {
            key: text for key, text in blocks.items() if 0 < len(text or b"") < _JPEG_SEGMENT
        }
        with path.open("xb") as file:
            imwrite(
                file, pixels, plugin="pillow", extension=".jpg", quality=95, subsampling=0, **kept
            )
        return
    options: dict[str, Any] = {"compress_level": _QUICK, "exif": metadata.exif}
    if metadata.xmp:
        from PIL.PngImagePlugin import PngInfo

        options["pnginfo"] = PngInfo()
        options["pnginfo"].add_itxt(_XMP_KEY, metadata.xmp)
    if raster.valid is not None:
        valid = raster.valid[0].all(axis=0)
        black = ~np.atleast_3d(pixels).any(axis=-1)
        if np.array_equal(black, ~valid) and not _needs_libpng(pixels):
            options["transparency"] = (0, 0, 0) if pixels.ndim == 3 else 0
        else:
            pixels = np.dstack([pixels, valid.astype(pixels.dtype) * np.iinfo(pixels.dtype).max])
    if _needs_libpng(pixels):
        from imagecodecs import png_encode

        path.write_bytes(png_encode(pixels, level=_QUICK))
        return
    picture = PIL.Image.fromarray(pixels)
    if labels and pixels.dtype == np.uint8:
        largest, own = int(pixels.max()), np.array(metadata.palette[:256], np.uint8)
        picture.putpalette((own if len(own) > largest else label_colours(largest)).tobytes())
    picture.save(path, "PNG", **options)


def _needs_libpng(pixels: Array) -> bool:
    return pixels.ndim == 3 and pixels.dtype == np.uint16


def itk_space(path: Path, format: str, geometry: Geometry) -> Array:
    """Return the matrix from array indices to ITK's points.

    They follow a JPEG's density, and ignore the orientation in EXIF.
    """
    with _opened(path, format) as picture:
        unit = _JFIF_MILLIMETRES.get(picture.info.get("jfif_unit", 0))
        density = picture.info.get("jfif_density", ())
        orientation = 1 if sidecars(path) else _exif(picture).get(_ORIENTATION, 1)
    points = scaled_pixels(geometry, *(unit / dots if unit and dots else 1 for dots in density))
    return points @ stored_indices(orientation, geometry.shape)
