"""What makes an array a label map."""

import numpy as np

from smmseg.errors import InputError
from smmseg.image import Array

_ROUNDING = 0.01  # Labels saved under a scaled NIfTI header come back as 1.000015.
_FEW, _MANY = 16, 200  # Distinct values. An 8-bit picture uses nearly all of its 256.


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


def looks_like_labels(values: Array) -> bool:
    """Return whether whole numbers are plainly labels: few, or not many and lying in patches."""
    distinct = len(
        np.unique(values)
    )  # One alone may be measurements so small that they round to 0.
    return 1 < distinct <= _FEW or (_FEW < distinct <= _MANY and is_patchy(values))
