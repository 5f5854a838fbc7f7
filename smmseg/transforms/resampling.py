"""Carry an image through a transform onto another grid."""

from collections.abc import Sequence
from math import prod
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array, Image, as_image
from smmseg.parallel import serial_blas, thread_map
from smmseg.transforms.sampler import Sampler
from smmseg.transforms.transform import Transform, as_transform

BLOCK = 1 << 15  # Pixels resampled at a time, so that the temporaries stay in the cache.


@overload
def resample(
    image: Image,
    transform: Transform | ArrayLike,
    onto: Geometry | Image | Sequence[int] | None = None,
    labels: bool = False,
) -> Image: ...


@overload
def resample(
    image: ArrayLike,
    transform: Transform | ArrayLike,
    onto: Geometry | Image | Sequence[int] | None = None,
    labels: bool = False,
    *,
    channel_axis: int | None = None,
) -> Array: ...


def resample(
    image: Image | ArrayLike,
    transform: Transform | ArrayLike,
    onto: Geometry | Image | Sequence[int] | None = None,
    labels: bool = False,
    *,
    channel_axis: int | None = None,
) -> Image | Array:
    """Return the image on the grid `onto`, in its own data type: an array, if it was given one.

    Interpolation is linear, as with scikit-image's `order=1, mode="edge"` and ITK's `sitkLinear`,
    so values stay within their range. A pixel of the result is valid if the pixel of `image` that
    it falls in is. Invalid neighbours get no weight, and invalid pixels of the result are 0.

    Args:
        image: The image to move.
        transform: From points of `onto` to points of `image`, or its matrix.
        onto: The grid of the result, an image on it, or its shape. By default the image's own.
        labels: Take the nearest pixel instead, so that no new value appears.
        channel_axis: The axis of an array that holds channels, if one does.

    Examples:
        >>> one_to_the_right = [[1, 0, 1], [0, 1, 0], [0, 0, 1]]
        >>> resample(np.array([[1, 2, 3], [4, 5, 6]]), one_to_the_right)
        array([[2, 3, 0],
               [5, 6, 0]])
    """
    source = as_image(image, channel_axis)
    grid = _geometry(source if onto is None else onto)
    moved = _resampled(source, as_transform(transform), grid, labels)
    if isinstance(image, Image):
        return moved
    return moved.values[0] if channel_axis is None else np.moveaxis(moved.values, 0, channel_axis)


def _geometry(onto: Geometry | Image | Sequence[int]) -> Geometry:
    if isinstance(onto, Geometry | Image):
        return onto.geometry if isinstance(onto, Image) else onto
    shape = np.asarray(onto)
    if shape.ndim != 1 or shape.dtype.kind not in "iu" or (shape < 1).any():
        raise InputError("`onto` must be a Geometry, an Image or a shape such as (480, 640)")
    return Geometry(tuple(shape.tolist()), (1.0,) * len(shape))


@serial_blas()
def _resampled(image: Image, transform: Transform, onto: Geometry, labels: bool) -> Image:
    if not len(onto.shape) == len(image.geometry.shape) == transform.dims:
        raise InputError(
            f"a {transform.dims}-D transform cannot take a {len(image.geometry.shape)}-D image "
            f"onto a {len(onto.shape)}-D grid"
        )
    to_index = Transform(image.geometry.index_to_point).inverse()
    index_map = to_index @ transform @ Transform(onto.index_to_point)
    source = Sampler(image.values, image.valid)
    read = source.nearest if labels else source.linear
    rounded = not labels and image.values.dtype.kind != "f"
    size = prod(onto.shape)
    values, valid = np.zeros((len(image.values), size), image.values.dtype), np.empty(size, bool)

    def fill(start: int) -> None:
        block = slice(start, min(start + BLOCK, size))
        found, valid[block] = read(index_map.map(_indices(onto.shape, block)))
        found = _rounded(found, values.dtype) if rounded else found
        np.copyto(values[:, block], found, casting="unsafe", where=valid[block])

    thread_map(fill, range(0, size, BLOCK))
    return Image(values.reshape(-1, *onto.shape), onto, valid.reshape(onto.shape), image.colour)


def _rounded(values: Array, dtype: np.dtype[Any]) -> Array:
    """Round to whole numbers, staying below the power of 2 that a float makes of 2⁶³ − 1."""
    bits = 8 * dtype.itemsize - (dtype.kind == "i")
    return np.asarray(np.minimum(np.rint(values), 2.0**bits * (1 - 2.0**-53)))


def _indices(shape: tuple[int, ...], block: slice) -> Array:
    """Return the (dims, N) indices of a run of pixels in C order."""
    flat = np.arange(block.start, block.stop)
    indices = np.empty((len(shape), len(flat)))
    for axis in reversed(range(len(shape))):
        rest = flat // shape[axis]
        indices[axis], flat = flat - rest * shape[axis], rest
    return indices
