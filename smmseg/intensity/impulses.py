"""Impulses: pixels that are unlike their neighbours, and belong to no edge or line."""

import numpy as np

from smmseg.image import Array, Mask


def without_impulses(around: Array, tolerance: Array) -> Array:
    """Return the (D, N) centres of neighbourhoods, with the median in place of an impulse.

    A pixel is no impulse if it is like a third of its neighbourhood, as at an edge or a corner,
    or like two opposite neighbours, as on a line.

    Args:
        around: Shape (D, 3ⁿ, N): the neighbourhoods, each in C order.
        tolerance: How far apart two values may be and still be alike. It broadcasts to `around`.
    """
    own = around[:, around.shape[1] // 2]
    like = alike(around, own, tolerance)
    supported = (3 * like.sum(axis=0) >= len(like)) | ((like & like[::-1]).sum(axis=0) > 1)
    mended = own.copy()
    mended[:, ~supported] = upper_median(around[..., ~supported])
    return mended


def alike(around: Array, values: Array, tolerance: Array) -> Mask:
    """Return which of (D, M, N) neighbours are like (D, N) values in every channel."""
    return np.asarray((np.abs(around - values[:, None]) <= tolerance).all(axis=0))


def upper_median(values: Array) -> Array:
    """Return the upper median along the second axis, without NumPy's slower `median`."""
    return np.sort(values, axis=1)[:, values.shape[1] // 2]
