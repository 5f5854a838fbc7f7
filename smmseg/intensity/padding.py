"""Padding: the constant that a CT scanner writes outside its field of view."""

import numpy as np

from smmseg.image import Image, Mask
from smmseg.tiling import thinning

AIR = -1024  # In Hounsfield units. Nothing that was measured is lower.
SAMPLE = 1 << 16


def padding(image: Image) -> Mask | None:
    """Return the pixels that hold a sentinel such as −2048, −3024 or −9999, if there is one."""
    ceiling = padding_ceiling(image)
    return None if ceiling is None else np.asarray(image.values[0] < np.float64(ceiling))


def padding_ceiling(image: Image) -> float | None:
    """Return the value below which pixels are padding, if any are.

    A sentinel is the lowest value, many pixels share it, and a gap parts it from the rest.
    Pixels that interpolation has blended with it count too.
    """
    values = image.values[0]
    if values.dtype.kind not in "if":
        return None
    some = thinning(values.shape, SAMPLE)
    sample = values[some].ravel() if image.valid is None else values[some][image.valid[some]]
    if (lowest := float(sample.min(initial=0))) >= AIR:
        return None
    rest = sample[sample > lowest].astype(float)
    if not 0 < rest.size < 0.995 * sample.size:
        return None
    low, high = np.quantile(rest, [0.04, 0.98])
    gap = low - lowest
    return float(low - 0.1 * gap) if gap > 0.15 * (high - low) else None
