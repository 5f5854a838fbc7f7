"""Write images and label maps, in the format that the suffix names."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import OutputError
from smmseg.geometry import Geometry
from smmseg.image import Array, Image, as_image, plain
from smmseg.io.atomic import replacing
from smmseg.io.formats.format import Format
from smmseg.io.formats.registry import FORMATS, float_suffix
from smmseg.io.names import AnyPath, suffix
from smmseg.io.raster import Layout, Raster
from smmseg.metrics.labels import whole_numbers

_LABEL_TYPES = ("u1", "u2", "i2", "i4", "u4", "i8")


def write_image(
    path: AnyPath,
    image: Image | ArrayLike,
    *,
    channel_axis: int | None = None,
    colour: bool = False,
) -> None:
    """Write an image in its own data type, marking invalid pixels as the format allows.

    Args:
        path: Its suffix names the format.
        image: An `Image` or an array. In a picture format, (rows, columns, 3) is RGB.
        channel_axis: The axis of an array that holds channels, if one does.
        colour: Whether those are red, green and blue.

    Examples:
        >>> from smmseg import read_image
        >>> write_image("black.png", np.zeros((4, 6, 3), np.uint8))
        >>> read_image("black.png").geometry.shape
        (4, 6)
    """
    if not isinstance(image, Image) and channel_axis is None and _named(path).picture_types:
        channel_axis = -1 if np.shape(image)[2:] == (3,) else None
    write_raster(path, Raster.of(as_image(image, channel_axis, colour)))


def write_labels(
    path: AnyPath, labels: Image | ArrayLike, geometry: Geometry | None = None
) -> None:
    """Write whole numbers exactly, in the narrowest type for them.

    Args:
        path: Its suffix names the format.
        labels: Shape grid. An `Image` keeps its nodata value and its palette.
        geometry: That of the image which they label, so that they lie on it in a viewer.

    Examples:
        >>> from smmseg import read_labels
        >>> write_labels("labels.png", [[0, 1], [2, 300]])
        >>> read_labels("labels.png").values[0]
        array([[  0,   1],
               [  2, 300]], dtype=uint16)
    """
    numbers = whole_numbers(plain(labels))
    geometry = (
        geometry or (labels if isinstance(labels, Image) else Image.from_array(numbers)).geometry
    )
    if numbers.squeeze().shape != tuple(size for size in geometry.shape if size > 1):
        geometry.check_holds(numbers.shape, "the label map")
    shape = (1, 1, *geometry.shape)
    if isinstance(labels, Image) and (geometry.on_map or labels.metadata.nodata is not None):
        valid = None if labels.valid is None else labels.valid.reshape(shape)
        values = numbers if labels.metadata.nodata else narrowed(numbers)
        raster = Raster(values.reshape(shape), geometry, valid, metadata=labels.metadata)
    else:
        raster = label_raster(narrowed(numbers).reshape(shape), geometry)
    write_raster(path, raster, labels=True)


def label_raster(labels: Array, geometry: Geometry) -> Raster:
    """Wrap labels, (frames, 1, *grid). On a map 0 is nodata, so that viewers see through it."""
    return Raster(labels, geometry, labels != 0 if geometry.on_map else None)


def narrowed(labels: Array) -> Array:
    """Return whole numbers in the narrowest type that holds them."""
    low, high = int(labels.min()), int(labels.max())
    fits = (
        name for name in _LABEL_TYPES if np.iinfo(name).min <= low and high <= np.iinfo(name).max
    )
    return labels.astype(next(fits, labels.dtype), copy=False)


def check_format(
    path: AnyPath, geometry: Geometry | Image, labels: bool = False, frames: int = 1
) -> None:
    """Refuse, before the computing, a name whose format could not hold the result.

    Given an `Image` in place of its geometry, its channels and data type are checked too.
    """
    if isinstance(geometry, Geometry):
        layout = Layout(geometry, 1, np.uint8)
    else:
        layout = Raster.of(geometry).layout
    format_for(path, replace(layout, frames=frames), labels)


def write_raster(path: AnyPath, raster: Raster, *, labels: bool = False) -> None:
    """Write a whole file, which appears complete or not at all."""
    if raster.values.dtype == bool:
        raster = replace(raster, values=raster.values.view(np.uint8))
    if raster.valid is not None and raster.valid.all():
        raster = replace(raster, valid=None)
    codec = format_for(path, raster.layout, labels).codec
    with replacing(path) as partial:
        codec.write(partial, suffix(path), raster, labels=labels)


def format_for(path: AnyPath, layout: Layout, labels: bool) -> Format:
    """Return the format that a name asks for, if it can hold the pixels."""
    format, remedy = _named(path), f"use {float_suffix(layout.geometry)}"
    if labels and format.lossy:
        raise OutputError(f"{path}: {format.name} would change the labels; {remedy}")
    if not format.holds(layout):
        raise OutputError(f"{path}: {format.name} cannot hold {_described(layout)}; {remedy}")
    return format


def _named(path: AnyPath) -> Format:
    format = next((format for format in FORMATS if suffix(path) in format.suffixes), None)
    if format is None:
        known = " ".join(name for format in FORMATS for name in format.suffixes)
        raise OutputError(f"{path}: the name must end in one of {known}")
    return format


def _described(layout: Layout) -> str:
    if len(layout.geometry.shape) == 3:
        return "a volume"
    if layout.frames > 1:
        return f"{layout.frames} frames"
    if layout.channels in (1, 3):
        return f"{np.dtype(layout.dtype).name} values"
    return f"{layout.channels} channels"
