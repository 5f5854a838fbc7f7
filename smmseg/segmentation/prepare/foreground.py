"""Which pixels are segmented."""

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import SettingsError
from smmseg.image import Array, Image, Mask
from smmseg.settings.segmentation import MASK_WORDS, MAX_CLASSES

STRIPPED_BORDER = 0.75  # A scan counts as stripped when this share of its outer faces is zero.


def foreground(
    image: Image, rule: str | None, mask: Image | ArrayLike | None
) -> tuple[Image, list[str]]:
    """Return the image with only the pixels to segment valid, and a note if that was a guess.

    Args:
        image: The image.
        rule: The `mask` setting.
        mask: A mask array, which takes the place of the rule.
    """
    if mask is not None:
        return image.masked(mask), []
    if rule not in (None, *MASK_WORDS):
        raise SettingsError(f"segment() reads no files: pass the mask '{rule}' as an array")
    if rule == "nonzero":
        return image.masked(image.values.any(axis=0)), []
    if rule is None and image.geometry.world is not None:
        nonzero = np.asarray(image.values.any(axis=0))
        if _is_stripped(image.values[0], nonzero):
            note = "The zero background was left out, as label 0; `mask='all'` segments it too."
            return image.masked(nonzero), [note]
    return image, []


def _is_stripped(values: Array, nonzero: Mask) -> bool:
    """Say whether zeros surround measured values, and not the few levels of a drawing."""
    faces = [np.moveaxis(nonzero, axis, 0)[[0, -1]].ravel() for axis in range(nonzero.ndim)]
    if np.concatenate(faces).mean() > 1 - STRIPPED_BORDER:
        return False
    inside = values.ravel("K")[nonzero.ravel("K")]
    return len(np.unique(inside[:: len(inside) // 10_000 + 1])) > MAX_CLASSES // 4
