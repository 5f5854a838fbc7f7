"""Carry an image through a transform onto another grid."""

from math import prod
from typing import Any

import numpy as np

from smmseg.errors import InputError
from smmseg.image import Array, Geometry, Image, Mask
from smmseg.parallel import serial_blas, thread_map
from smmseg.registration.transform import Transform, mapped

BLOCK = 1 << 15  # Pixels resampled at a time, so that the temporaries stay in the cache.


@serial_blas()
def resample(image: Image, transform: Transform, onto: Geometry, labels: bool = False) -> Image:
    """Return the image on the grid `onto`, in its own data type.

    Interpolation is linear, as with scikit-image's `order=1, mode="edge"` and ITK's `sitkLinear`,
    so values stay within their range. A pixel of the result is valid if the pixel of `image` that
    it falls in is. Invalid neighbours get no weight, and invalid pixels of the result are 0.

    Args:
        image: The image to move.
        transform: From points of `onto` to points of `image`.
        onto: The grid of the result.
        labels: Take the nearest pixel instead, so that no new value appears.
    """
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
        found, valid[block] = read(mapped(index_map.matrix, _indices(onto.shape, block)))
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


class Sampler:
    """Reads values of shape (channels, *grid) at fractional array indices of shape (dims, ...).

    Each method returns the values, shape (channels, ...), and whether each is valid.
    """

    def __init__(self, values: Array, valid: Mask | None = None) -> None:
        self.shape = values.shape[1:]
        self.strides = [prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        known = values if valid is None else np.where(valid, values, values.dtype.type(0))
        self.values = np.ascontiguousarray(known).reshape(len(values), -1)
        self.valid = None if valid is None else valid.ravel()

    def nearest(self, indices: Array) -> tuple[Array, Mask]:
        """Read the pixel that each point falls in."""
        flat, valid = self._locate(indices)
        return self.values.take(flat, axis=1), valid

    def linear(self, indices: Array) -> tuple[Array, Mask]:
        """Interpolate linearly between the valid pixels around each point."""
        precision = np.result_type(self.values, np.float32)
        first, fractions, steps = np.zeros(indices.shape[1:], np.intp), [], []
        for index, size, stride in zip(indices, self.shape, self.strides, strict=True):
            inside = index.clip(0, size - 1)
            lower = np.minimum(inside.astype(np.intp), max(size - 2, 0))
            first += lower * stride
            fractions.append((inside - lower).astype(precision))
            steps.append(stride if size > 1 else 0)

        def blend(table: Array, offset: int = 0, axis: int = 0) -> Array:
            if axis == len(steps):
                return np.stack([row[offset:].take(first) for row in table], dtype=precision)
            low, high = (blend(table, offset + step, axis + 1) for step in (0, steps[axis]))
            high -= low
            high *= fractions[axis]
            high += low
            return high

        values, valid = blend(self.values), self._locate(indices)[1]
        if self.valid is not None:
            np.divide(values, blend(self.valid[None]), out=values, where=valid)
        return values, valid

    def _locate(self, indices: Array) -> tuple[Array, Mask]:
        """Return the flat index of the nearest pixel, and whether the point is in a valid one."""
        flat, valid = np.zeros(indices.shape[1:], np.intp), np.ones(indices.shape[1:], bool)
        for index, size, stride in zip(indices, self.shape, self.strides, strict=True):
            valid &= (index >= -0.5) & (index < size - 0.5)
            flat += (index + 0.5).clip(0, size - 1).astype(np.intp) * stride
        return flat, valid if self.valid is None else valid & self.valid.take(flat)
