"""Read a file as an image, a label map or a mask."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from smmseg.errors import InputError
from smmseg.image import Array, Image
from smmseg.io.failures import blaming
from smmseg.io.formats import AnyPath, identify
from smmseg.io.limits import Budget
from smmseg.io.raster import Raster

_ROUNDING = 0.01  # Labels saved under a scaled NIfTI header come back as 1.000015.


def read_image(path: AnyPath, *, bytes_per_pixel: float = 0, bytes_per_value: float = 0) -> Image:
    """Read an image as a viewer shows it, in its stored data type.

    Args:
        path: A file in any format of docs/formats.md.
        bytes_per_pixel: The working memory that the job will need for each pixel.
        bytes_per_value: What it will need on top of that for each channel of each pixel.

    Raises:
        InputError: The file is unreadable, a time series, or without a valid pixel.
        LimitError: Its header shows that it is past a limit, or that the job will not fit.
    """
    with blaming(path):
        image = read_raster(path, Budget(bytes_per_pixel, bytes_per_value)).frame(0)
        if image.valid is not None and not image.valid.any():
            raise InputError("no valid pixels: every one is NaN, transparent or nodata")
        return image


def read_labels(path: AnyPath, *, bytes_per_pixel: float = 0) -> Image:
    """Read the stored numbers of a label map as one integer channel, 0 where there is no data.

    The colours of an RGB picture are numbered from 1 in RGB order, and black is 0.
    """
    with blaming(path):
        image = _read_numbers(path, bytes_per_pixel)
        if image.colour:
            labels = _number_colours(image.values)
        elif len(image.values) == 1:
            labels = whole_numbers(image.values[0])
        else:
            raise InputError(f"a label map has one channel, and this has {len(image.values)}")
        return replace(image, values=labels[None], colour=False)


def read_mask(path: AnyPath) -> Image:
    """Read a mask as one boolean channel: True where the file stores anything but 0."""
    with blaming(path):
        image = _read_numbers(path, 0)
        return Image(np.asarray(image.values.any(axis=0))[None], image.geometry)


def read_raster(path: AnyPath, budget: Budget, *, labels: bool = False) -> Raster:
    """Read a whole file, with grey that was stored as RGB as one channel."""
    format = identify(Path(path))
    raster = format.codec.read(Path(path), format.name, budget.admit, labels=labels)
    if raster.colour and _is_grey(raster.values):
        raster = raster.rearranged(lambda array: array[:, :1].copy(), raster.geometry)
        raster = replace(raster, colour=False, notes={})
    stored = raster.values.dtype
    usable = {"bool": "u1", "float16": "f4"}.get(stored.name, stored.newbyteorder("="))
    return replace(raster, values=raster.values.astype(usable, copy=False))


def _is_grey(values: Array) -> bool:
    red, *others = values.swapaxes(0, 1)
    return all(np.array_equal(red, other, equal_nan=red.dtype.kind == "f") for other in others)


def _read_numbers(path: AnyPath, bytes_per_pixel: float) -> Image:
    image = read_raster(path, Budget(bytes_per_pixel), labels=True).frame(0)
    return replace(image, values=Raster.of(image).filled(0)[0])


def _number_colours(rgb: Array) -> Array:
    codes = np.ravel_multi_index(tuple(whole_numbers(rgb)), (2**16,) * 3)
    colours = np.union1d(codes, [0])
    return np.asarray(np.searchsorted(colours, codes), np.min_scalar_type(len(colours)))


def whole_numbers(values: Array) -> Array:
    """Return labels as integers, refusing floats that are not whole but for rounding."""
    if values.dtype.kind != "f":
        return values
    rounded: Array = np.rint(values)
    unfit = (np.abs(values - rounded) > _ROUNDING) | (np.abs(rounded) >= 2**31)
    if unfit.any():
        raise InputError(
            f"not a label map: it holds values such as {values[unfit][0]:.6g}, and labels are "
            "whole numbers below 2^31"
        )
    return rounded.astype(np.int32)
