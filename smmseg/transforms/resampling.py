"""Carry an image through a transform onto another grid."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any, Literal, get_args, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from smmseg.errors import InputError, SettingsError
from smmseg.geometry import Geometry
from smmseg.image import Array, Image, Mask, as_image
from smmseg.parallel import serial_blas, thread_map
from smmseg.transforms.matrices import is_affine
from smmseg.transforms.sampler import CubicSampler, Indices, Sampler
from smmseg.transforms.transform import Transform, as_transform

Interpolation = Literal["nearest", "linear", "cubic"]

BLOCK = 1 << 16  # Pixels resampled at a time, so that the temporaries stay in the cache.


@overload
def resample(
    image: Image,
    transform: Transform | ArrayLike,
    onto: Geometry | Image | Sequence[int] | None = None,
    labels: bool = False,
    *,
    interpolation: Interpolation = "linear",
    fill: float | None = None,
) -> Image: ...


@overload
def resample(
    image: ArrayLike,
    transform: Transform | ArrayLike,
    onto: Geometry | Image | Sequence[int] | None = None,
    labels: bool = False,
    *,
    interpolation: Interpolation = "linear",
    fill: float | None = None,
    channel_axis: int | None = None,
) -> Array: ...


def resample(
    image: Image | ArrayLike,
    transform: Transform | ArrayLike,
    onto: Geometry | Image | Sequence[int] | None = None,
    labels: bool = False,
    *,
    interpolation: Interpolation = "linear",
    fill: float | None = None,
    channel_axis: int | None = None,
) -> Image | Array:
    """Return the image on the grid `onto`, in its own data type: an array, if it was given one.

    Values stay within their range. A pixel of the result is valid if the pixel of `image` that it
    falls in is, and invalid neighbours get no weight.

    Args:
        image: The image to move.
        transform: From points of `onto` to points of `image`, or its matrix.
        onto: The grid of the result, an image on it, or its shape. By default the image's own.
        labels: Take the nearest pixel, so that no new value appears.
        interpolation: "linear" is scikit-image's `order=1, mode="edge"` and ITK's `sitkLinear`.
            "cubic" is sharper: the B-spline of SciPy's `order=3, mode="reflect"`.
        fill: The value of the pixels that `image` does not cover. Without it they are 0, and
            invalid.
        channel_axis: The axis of an array that holds channels, if one does.

    Examples:
        >>> one_to_the_right = [[1, 0, 1], [0, 1, 0], [0, 0, 1]]
        >>> resample(np.array([[1, 2, 3], [4, 5, 6]]), one_to_the_right)
        array([[2, 3, 0],
               [5, 6, 0]])
    """
    source = as_image(image, channel_axis)
    grid = _geometry(source if onto is None else onto)
    if interpolation not in get_args(Interpolation):
        raise SettingsError(f"interpolation is nearest, linear or cubic, not {interpolation!r}")
    method = "nearest" if labels else interpolation
    moved = _resampled(source, as_transform(transform), grid, method, fill)
    if isinstance(image, Image):
        return moved
    return moved.values[0] if channel_axis is None else np.moveaxis(moved.values, 0, channel_axis)


def covered(image: Image) -> Mask:
    """Return where an image has data, as a mask also if that is everywhere."""
    return np.broadcast_to(True, image.geometry.shape) if image.valid is None else image.valid


def check_fill(fill: float | None, dtype: DTypeLike) -> None:
    """Refuse a fill value that pixels of this type cannot hold."""
    dtype = np.dtype(dtype)
    if fill is None:
        return
    if dtype.kind == "f":
        fits = not float(np.finfo(dtype.name).max) < abs(fill)
    else:
        limits = np.iinfo(dtype.name.replace("bool", "uint8"))
        fits = float(fill).is_integer() and limits.min <= fill <= limits.max
    if not fits:
        raise SettingsError(f"{dtype.name} pixels cannot hold the fill value {fill:g}")


def _geometry(onto: Geometry | Image | Sequence[int]) -> Geometry:
    if isinstance(onto, Geometry | Image):
        return onto.geometry if isinstance(onto, Image) else onto
    shape = np.asarray(onto)
    if shape.ndim != 1 or shape.dtype.kind not in "iu" or (shape < 1).any():
        raise InputError("`onto` must be a Geometry, an Image or a shape such as (480, 640)")
    return Geometry(tuple(shape.tolist()), (1.0,) * len(shape))


@serial_blas()
def _resampled(
    image: Image,
    transform: Transform,
    onto: Geometry,
    interpolation: Interpolation,
    fill: float | None,
) -> Image:
    if not len(onto.shape) == len(image.geometry.shape) == transform.dims:
        raise InputError(
            f"a {transform.dims}-D transform cannot take a {len(image.geometry.shape)}-D image "
            f"onto a {len(onto.shape)}-D grid"
        )
    check_fill(fill, image.values.dtype)
    to_index = Transform(np.linalg.inv(image.geometry.index_to_point))
    index_map = to_index @ transform @ Transform(onto.index_to_point)
    source = (CubicSampler if interpolation == "cubic" else Sampler)(image.values, image.valid)
    rounded = interpolation != "nearest" and image.values.dtype.kind != "f"
    fill_is_data = fill is not None and not np.isnan(fill) and fill != image.metadata.nodata
    values = np.full((len(image.values), *onto.shape), fill or 0, image.values.dtype)
    valid = np.empty(onto.shape, bool)
    thickness = max(1, BLOCK // prod(onto.shape[1:]))

    def read_slab(start: int) -> None:
        slab = slice(start, min(start + thickness, onto.shape[0]))
        indices = _mapped(index_map, np.ogrid[slab, *map(slice, onto.shape[1:])])
        found, valid[slab] = getattr(source, interpolation)(indices)
        found = _rounded(found, values.dtype) if rounded else found
        np.copyto(values[:, slab], found, casting="unsafe", where=valid[slab])
        if fill_is_data:
            valid[slab] |= ~source.is_inside(indices)

    thread_map(read_slab, range(0, onto.shape[0], thickness))
    return replace(image, values=values, geometry=onto, valid=valid)


def _mapped(transform: Transform, axes: Sequence[Array]) -> Indices:
    """Map an open grid. A coordinate that varies along one axis only, as in a shift, stays 1-D."""
    if transform.is_matrix and is_affine(transform.matrix):
        origin = np.zeros((1,) * len(axes))
        return [
            sum((k * axis for k, axis in zip(slopes, axes, strict=True) if k), origin + shift)
            for *slopes, shift in transform.matrix[:-1].tolist()
        ]
    with np.errstate(divide="ignore", invalid="ignore"):  # On a horizon, or off the globe.
        points = transform.map(np.array(np.broadcast_arrays(*axes), float))
    return np.where(np.isfinite(points), points, -1)


def _rounded(values: Array, dtype: np.dtype[Any]) -> Array:
    """Round to whole numbers, staying below the power of 2 that a float makes of 2⁶³ − 1."""
    bits = 8 * dtype.itemsize - (dtype.kind == "i")
    return np.asarray(np.minimum(np.rint(values), 2.0**bits * (1 - 2.0**-53)))
