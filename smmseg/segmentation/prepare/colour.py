"""CIELAB, in which distances follow the differences that people see."""

from dataclasses import replace

import numpy as np

from smmseg.image import Array, Image
from smmseg.parallel import thread_map
from smmseg.settings import SegmentSettings

SRGB_TO_XYZ = np.array(  # IEC 61966-2-1
    [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]], np.float32
)
KNEE = 6 / 29  # Below this, CIELAB's cube root gives way to a straight line.
BLOCK = 1 << 16  # Pixels converted at a time, so that they stay in the cache.


def converted(image: Image, settings: SegmentSettings) -> Image:
    """Return the channels that the settings fit."""
    return image.gray() if settings.gray else in_colour_space(image, settings.color_space)


def in_colour_space(image: Image, space: str) -> Image:
    """Return a colour image in the space to be fitted, and any other image as it is."""
    if space == "rgb" or not image.colour:
        return image
    values = _linear_light(image).reshape(3, -1)

    def convert(start: int) -> None:
        values[:, start : start + BLOCK] = _lab(values[:, start : start + BLOCK])

    thread_map(convert, range(0, values.shape[1], BLOCK))
    return replace(image, values=values.reshape(image.values.shape))


def brightness(means: Array, image: Image, space: str) -> Array:
    """Return what orders classes with (K, D) means, fitted on `image`, from dark to bright."""
    return means.mean(axis=1) if image.colour and space == "rgb" else means[:, 0]


def _linear_light(image: Image) -> Array:
    """Undo sRGB's gamma. White is the top of 8 or 16 bits; otherwise 1, or the peak if higher."""
    values = image.values
    if values.dtype.kind == "u" and values.itemsize <= 2:
        table = _decoded(np.linspace(0, 1, 256**values.itemsize, dtype=np.float32))
        return np.asarray(table[values])
    if image.valid is not None:
        values = np.where(image.valid, values, 0)
    return _decoded((values.clip(0) / max(values.max(), 1)).astype(np.float32))


def _decoded(encoded: Array) -> Array:
    curve = ((encoded + 0.055) / 1.055) ** 2.4
    return np.asarray(np.where(encoded > 0.04045, curve, encoded / 12.92))


def _lab(light: Array) -> Array:
    """Return L*, a* and b* of (3, N) linear sRGB, whose white is D65."""
    xyz = SRGB_TO_XYZ / SRGB_TO_XYZ.sum(axis=1, keepdims=True) @ light
    roots = np.exp(np.log(np.maximum(xyz, KNEE**3)) / 3)  # Several times quicker than `cbrt`.
    x, y, z = roots + np.minimum(xyz - KNEE**3, 0) / (3 * KNEE**2)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])
