"""The cubic B-spline of an image, with its gradient.

The pixels are the spline's coefficients, so it smooths them a little. Unlike linear
interpolation it smooths by nearly the same amount everywhere, so that noise does not pull an
image towards half-pixel shifts.
"""

from functools import cache

import numpy as np

from smmseg.image import Array

# The weights of the four taps, and of their derivative, as polynomials in the fraction t.
WEIGHTS = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]], np.float32) / 6
SLOPES = WEIGHTS[:, 1:] * np.arange(1, 4, dtype=np.float32)
BLOCK_TAPS = 1 << 18  # Gathered at a time: few enough for the cache, many enough for threads.


def spline(values: Array, indices: Array) -> Array:
    """Return the spline and then its derivative along each axis, shape (1 + dims, N).

    Args:
        values: A C-contiguous grid, at least 4 long on each axis.
        indices: Shape (dims, N). Those outside 1 to size − 2 are moved to that range.
    """
    result = np.empty((1 + len(indices), indices.shape[1]), np.float32)
    length = BLOCK_TAPS // 4**values.ndim
    for start in range(0, indices.shape[1], length):
        result[:, start : start + length] = _block(values, indices[:, start : start + length])
    return result


def basis(fractions: Array) -> tuple[Array, Array]:
    """Return the weights of the four taps and their derivatives, (..., 4, N) for (..., N)."""
    powers = np.ones((*fractions.shape[:-1], 4, fractions.shape[-1]), np.float32)
    _, linear, square, cube = powers.swapaxes(0, -2)
    linear[...] = fractions
    np.multiply(linear, linear, out=square)
    np.multiply(square, linear, out=cube)
    return WEIGHTS @ powers, SLOPES @ powers[..., :3, :]


def _block(values: Array, indices: Array) -> list[Array]:
    strides, offsets, highest = _layout(values.shape)
    inside = np.minimum(np.maximum(indices, 1), highest)
    cells = np.floor(inside)
    taps = values.take((strides @ cells).astype(np.intp) + offsets, mode="wrap")
    sums = [taps.astype(np.float32, copy=False)]
    for weights, slopes in zip(*basis(inside - cells), strict=True):
        derivative = np.einsum("t...n,tn->...n", sums[0], slopes)
        sums = [*(np.einsum("t...n,tn->...n", part, weights) for part in sums), derivative]
    return sums


@cache
def _layout(shape: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """Return a grid's strides, the flat offsets of the taps, and the highest usable indices."""
    strides = np.cumprod((1, *shape[:0:-1]))[::-1]
    offsets = np.tensordot(strides, np.indices((4,) * len(shape)) - 1, 1)
    return strides.astype(float), offsets[..., None], np.array(shape)[:, None] - 2.000001
