"""What makes an array a label map."""

from math import prod

import numpy as np

from smmseg.errors import InputError
from smmseg.image import Array

_ROUNDING = 0.01  # Labels saved under a scaled NIfTI header come back as 1.000015.
_FEW = 16  # Distinct values.
_GRADES = 8  # So few values may follow each other by chance, or be nested tissues.
_SAMPLE = 1 << 16
_MOSTLY = 0.45  # The share of equal neighbours among labels that are two pixels wide.
_RARELY = 4  # Among labels, so many times as many are equal as step to the next value.


def whole_numbers(values: Array) -> Array:
    """Return labels as integers, refusing floats that are not whole but for rounding."""
    if values.dtype.kind in "biu":
        return values
    if values.dtype.kind != "f":
        raise InputError(f"not a label map: it holds {values.dtype.name} values")
    rounded: Array = np.rint(values)
    unfit = ~np.isclose(values, rounded, 0, _ROUNDING) | (np.abs(rounded) >= 2**31)
    if unfit.any():
        raise InputError(
            f"not a label map: it holds values such as {values[unfit][0]:.6g}, and labels are "
            "whole numbers below 2^31"
        )
    return rounded.astype(np.int32)


def is_patchy(values: Array) -> bool:
    """Return whether most nonzero pixels equal the next one, as measured values seldom do."""
    here, beside = values[..., :-1], values[..., 1:]
    return bool(2 * np.count_nonzero(here[here == beside]) >= np.count_nonzero(here))


def looks_like_labels(values: Array, axes: int) -> bool:
    """Return whether interpolation would invent values: there are few, or they lie in patches.

    In a patch most pixels equal their neighbour. So do those of a smooth 8-bit picture, but there
    the rest mostly step to the next value, which has no such place among labels.

    Args:
        values: Shape (..., *grid), of any type. A large array is judged by a sample.
        axes: The number of axes of the grid.
    """
    where = _sampled(values.shape)
    levels, ranks, counts = np.unique(values[*where], return_inverse=True, return_counts=True)
    if len(levels) <= _FEW:
        return True
    background = counts.argmax()  # It is flat in pictures too, so it says nothing.
    for axis in (axis for axis in range(-axes, 0) if values.shape[axis] > 1):
        beside = where.copy()
        beside[axis] += 1
        inside = (ranks != background) & (beside[axis] < values.shape[axis])
        neighbours = values[*beside[:, inside]]
        paired = neighbours != levels[background]
        neighbours, own = neighbours[paired], ranks[inside][paired]
        equal = np.count_nonzero(neighbours == levels[own])
        stepping = np.count_nonzero(np.abs(np.searchsorted(levels, neighbours) - own) == 1)
        if equal >= _MOSTLY * len(own) and equal >= _RARELY * stepping:
            return True
    return False


def has_background(values: Array) -> bool:
    """Return whether 0 means "nothing here" among values that look like labels.

    It does not if no pixel has it, or if the values are graded: neighbours that differ are close in
    rank, as in a thermal band of a dozen levels.
    """
    if values.all():
        return False
    where = _sampled(values[..., 1:].shape)
    pairs = np.array([values[..., :-1][*where], values[..., 1:][*where]])
    levels = np.unique(pairs)
    steps = np.abs(np.diff(np.searchsorted(levels, pairs), axis=0))
    # Between labels numbered at random, the mean step is a third of their number.
    graded = steps.sum() < np.count_nonzero(steps) * len(levels) / 5
    return not (graded and _GRADES < len(levels) <= _FEW)


def _sampled(shape: tuple[int, ...]) -> Array:
    """Return the indices, (axes, N), of a seeded sample of an array."""
    size, rng = prod(shape), np.random.default_rng(0)
    chosen = rng.choice(size, min(size, _SAMPLE), replace=False, shuffle=False)
    return np.array(np.unravel_index(np.sort(chosen), shape))
