"""Read a file as an image, a label map or a mask."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from smmseg.errors import InputError
from smmseg.image import Array, Image
from smmseg.io.failures import naming_the_file
from smmseg.io.formats.registry import identify
from smmseg.io.limits import Budget
from smmseg.io.names import AnyPath
from smmseg.io.raster import Raster, Regions, filled, whole
from smmseg.metadata import Metadata
from smmseg.metrics.labels import is_patchy, whole_numbers

_PALETTE = 256  # A picture of more colours is a label map only if they lie in patches.


def read_image(path: AnyPath, *, bytes_per_pixel: float = 0, bytes_per_value: float = 0) -> Image:
    """Read an image as a viewer shows it, in its stored data type.

    Args:
        path: A file in any format of docs/formats.md.
        bytes_per_pixel: The working memory that the job will need for each pixel.
        bytes_per_value: What it will need on top of that for each channel of each pixel.

    Raises:
        InputError: The file is unreadable, a time series, or without a valid pixel.
        LimitError: Its header shows that it is past a limit, or that the job will not fit.

    Examples:
        >>> from smmseg import write_image
        >>> write_image("stack.tif", np.ones((5, 20, 30), np.uint16))
        >>> image = read_image("stack.tif")
        >>> image.values.shape, image.values.dtype
        ((1, 5, 20, 30), dtype('uint16'))
    """
    with naming_the_file(path):
        return valid_frames(read_raster(path, Budget(bytes_per_pixel, bytes_per_value)))[0]


def read_labels(path: AnyPath, *, bytes_per_pixel: float = 0) -> Image:
    """Read the stored numbers of a label map as one integer channel, 0 where there is no data.

    The colours of an RGB picture are numbered from 1 in RGB order, and black is 0.

    Examples:
        >>> from smmseg import write_image
        >>> write_image("drawing.png", np.uint8([[[0, 0, 0], [255, 0, 0], [0, 0, 255]]]))
        >>> read_labels("drawing.png").values[0]
        array([[0, 2, 1]], dtype=uint8)
    """
    return _read_labels(path, Budget(bytes_per_pixel))[0]


def read_label_series(path: AnyPath) -> list[Image]:
    """Read each frame of a time series, or else the one label map. See `read_labels`."""
    return _read_labels(path, Budget(series=True))


def read_mask(path: AnyPath) -> Image:
    """Read a mask as one boolean channel: True where the file stores anything but 0.

    A lossy format rings around edges, so there a pixel must pass half of the highest value.
    """
    with naming_the_file(path):
        image = read_raster(path, Budget(), labels=True).frame(0)
        values = filled(image)
        if identify(Path(path)).lossy:
            values = values > values.max() / 2
        return Image(np.asarray(values.any(axis=0))[None], image.geometry)


def valid_frames(raster: Raster) -> list[Image]:
    """Return the frames, refusing a file that has no valid pixel in any."""
    frames = raster.frames()
    if not any(frame.valid is None or frame.valid.any() for frame in frames):
        raise InputError("no valid pixels: every one is NaN, transparent or nodata")
    return frames


def read_raster(path: AnyPath, budget: Budget, *, labels: bool = False) -> Raster:
    """Read a whole file."""
    return decoded(open_regions(path, budget, labels=labels), budget)


def decoded(regions: Regions, budget: Budget) -> Raster:
    """Return all the pixels of an open file, if the budget allows."""
    layout = regions.layout
    if regions.chunks:
        budget.admit(layout.frames, layout.channels, layout.geometry.shape, layout.dtype)
    raster = whole(regions)
    return usable(raster, grey=is_grey(raster))


def open_regions(path: AnyPath, budget: Budget, *, labels: bool) -> Regions:
    """Open a file. One that cannot be read in parts is decoded at once, if the budget allows."""
    format = identify(Path(path))
    return format.codec.read(Path(path), format.name, budget.admit, labels=labels)


def is_grey(raster: Raster) -> bool:
    """Whether it is grey that was stored as RGB."""
    red, *others = raster.values.swapaxes(0, 1)
    floats = red.dtype.kind == "f"
    return raster.colour and all(np.array_equal(red, other, equal_nan=floats) for other in others)


def usable(raster: Raster, *, grey: bool) -> Raster:
    """Return the values in a type that NumPy computes with, and as one channel if `grey`."""
    if grey:
        raster = raster.rearranged(lambda array: array[:, :1].copy(), raster.geometry)
        raster = replace(raster, colour=False, metadata=raster.metadata.of_channels(slice(1)))
    stored = raster.values.dtype
    native = {"bool": "u1", "float16": "f4"}.get(stored.name, stored.newbyteorder("="))
    return replace(raster, values=raster.values.astype(native, copy=False))


def label_frames(raster: Raster) -> list[Image]:
    """Return each frame as a label map."""
    frames, channels = raster.frames(), raster.values.shape[1]
    if channels > 1 and not raster.colour:
        raise InputError(f"a label map has one channel, and this has {channels}")
    stored = whole_numbers(np.stack([filled(frame) for frame in frames], axis=1))
    labels = _number_colours(stored) if raster.colour else stored[0]
    metadata = Metadata() if raster.colour else raster.metadata
    pairs = zip(frames, labels, strict=True)
    return [Image(own[None], frame.geometry, frame.valid, False, metadata) for frame, own in pairs]


def _read_labels(path: AnyPath, budget: Budget) -> list[Image]:
    with naming_the_file(path):
        return label_frames(read_raster(path, budget, labels=True))


def _number_colours(rgb: Array) -> Array:
    codes = np.asarray(np.ravel_multi_index(tuple(rgb), (2**16,) * 3))
    colours = np.union1d(codes, [0])
    if len(colours) > _PALETTE and not is_patchy(codes):
        raise InputError(
            f"not a label map: it has {len(np.unique(codes)):,} colours, like a photo or an overlay"
        )
    return np.asarray(np.searchsorted(colours, codes), np.min_scalar_type(len(colours)))
