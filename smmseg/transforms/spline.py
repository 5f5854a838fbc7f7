"""The cubic B-spline of an image, with its gradient.

The pixels are the spline's coefficients, so it smooths them a little. Unlike linear
interpolation it smooths by nearly the same amount everywhere, so that noise does not pull an
image towards half-pixel shifts.
"""

from functools import cache
from math import floor

import numpy as np

from smmseg.image import Array
from smmseg.tiling import Box

# The weights of the four taps, and of their derivative, as polynomials in the fraction t.
WEIGHTS = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]], np.float32) / 6
SLOPES = WEIGHTS[:, 1:] * np.arange(1, 4, dtype=np.float32)
BLOCK_TAPS = 1 << 18  # Gathered at a time: few enough for the cache, many enough for threads.


def spline(values: Array, indices: Array, *, slopes: bool = True) -> Array:
    """Return the spline and then its derivative along each axis, shape (1 + dims, N).

    Args:
        values: A C-contiguous grid, at least 4 long on each axis.
        indices: Shape (dims, N). Those outside 1 to size − 2 are moved to that range.
        slopes: False leaves the derivatives out.
    """
    result = np.empty((1 + slopes * len(indices), indices.shape[1]), np.float32)
    length = BLOCK_TAPS // 4**values.ndim
    for start in range(0, indices.shape[1], length):
        result[:, start : start + length] = _block(
            values, indices[:, start : start + length], slopes
        )
    return result


def shifted_spline(
    values: Array, shift: Array, shape: tuple[int, ...], offset: float, gain: float
) -> tuple[Box, Array]:
    """Return the part of a grid whose shifted indices are in range, and the spline's values there.

    All points have the same weights, so four passes along each axis do it. The values lose an
    offset and get a gain on the way.
    """
    flat = np.subtract(values, offset, dtype=np.float32).ravel()
    length, box, source = flat.size, [], []
    for stride, size, wanted, by in zip(
        _layout(values.shape)[0].astype(int).tolist(),
        values.shape,
        shape,
        shift.tolist(),
        strict=True,
    ):
        first, t = floor(by) - 1, by - floor(by)
        weights = WEIGHTS @ np.array([gain, gain * t, gain * t * t, gain * t**3], np.float32)
        length, gain = length - 3 * stride, 1.0
        taps = np.ndarray((4, length), np.float32, flat, strides=(4 * stride, 4))
        flat = np.empty(values.size, np.float32)
        np.einsum("t,tn->n", weights, taps, out=flat[:length])
        start = min(max(-first, 0), wanted)
        box.append(slice(start, max(min(size - 3 - first, wanted), start)))
        source.append(slice(start + first, box[-1].stop + first))
    return tuple(box), flat.reshape(values.shape)[*source]


def basis(fractions: Array) -> tuple[Array, Array]:
    """Return the weights of the four taps and their derivatives, (..., 4, N) for (..., N)."""
    powers = np.ones((*fractions.shape[:-1], 4, fractions.shape[-1]), np.float32)
    _, linear, square, cube = powers.swapaxes(0, -2)
    linear[...] = fractions
    np.multiply(linear, linear, out=square)
    np.multiply(square, linear, out=cube)
    return WEIGHTS @ powers, SLOPES @ powers[..., :3, :]


def _block(values: Array, indices: Array, derive: bool) -> list[Array]:
    strides, offsets, highest = _layout(values.shape)
    inside = np.minimum(np.maximum(indices, 1), highest)
    cells = np.floor(inside)
    taps = values.take((strides @ cells).astype(np.intp) + offsets, mode="wrap")
    sums = [taps.astype(np.float32, copy=False)]
    for weights, slopes in zip(*basis(inside - cells), strict=True):
        derivative = [np.einsum("t...n,tn->...n", sums[0], slopes)] if derive else []
        sums = [np.einsum("t...n,tn->...n", part, weights) for part in sums] + derivative
    return sums


@cache
def _layout(shape: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """Return a grid's strides, the flat offsets of the taps, and the highest usable indices."""
    strides = np.cumprod((1, *shape[:0:-1]))[::-1]
    offsets = np.tensordot(strides, np.indices((4,) * len(shape)) - 1, 1)
    return strides.astype(float), offsets[..., None], np.array(shape)[:, None] - 2.000001
