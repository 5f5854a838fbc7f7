"""Which pixels are segmented."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from smmseg.errors import SettingsError
from smmseg.image import Array, Image
from smmseg.intensity.padding import padding_ceiling
from smmseg.segmentation.brain.surround import Surround
from smmseg.settings import SegmentSettings
from smmseg.settings.segmentation import MASK_WORDS, MAX_CLASSES
from smmseg.tiling import thinning

STRIPPED_BORDER = 0.75  # A scan counts as stripped when this share of its outer faces is zero.
SAMPLE = 100_000
KEEP_ALL = "as label 0; `mask='all'` segments it too."


@dataclass(frozen=True, eq=False)
class Background:
    """A rule for the pixels to leave out. It is local, so it holds for any part of an image.

    Attributes:
        level: Shape (channels,), or one number: the background's value. None leaves nothing out.
        margin: If it is given, all that lies below `level` + `margin` is background.
        note: What to tell the user, if the rule is a guess.
        surround: The rule for a brain, which takes the place of `level`.
    """

    level: Array | float | None = None
    margin: Array | None = None
    note: str | None = None
    surround: Surround | None = None

    @classmethod
    def of(cls, image: Image, settings: SegmentSettings, masked: bool) -> Self:
        """Return the rule that the settings ask for. A mask takes the place of any."""
        if masked or settings.mask == "all":
            return cls()
        if settings.mask not in (None, *MASK_WORDS):
            raise SettingsError(
                f"segment() reads no files: pass the mask '{settings.mask}' as an array"
            )
        if settings.mask == "nonzero":
            return cls(0.0)
        if settings.tissues:
            return cls(surround=Surround.of(image.values, _faces(image), _sample(image)))
        if (ceiling := padding_ceiling(image)) is not None:
            return cls(
                ceiling, np.zeros(1), f"The padding below {ceiling:.0f} was left out, {KEEP_ALL}"
            )
        if image.geometry.world is not None and _is_stripped(image):
            return cls(0.0, note=f"The zero background was left out, {KEEP_ALL}")
        return cls()

    def removed(self, image: Image) -> Image:
        """Return the image with its background invalid."""
        if self.surround:
            return image.masked(self.surround.brain(image.values))
        if self.level is None:
            return image
        shape = (-1, *[1] * len(image.geometry.shape))
        level = np.reshape(self.level, shape)
        if self.margin is None:
            return image.masked((image.values != level.astype(image.values.dtype)).any(axis=0))
        return image.masked((image.values > level + self.margin.reshape(shape)).any(axis=0))


def _is_stripped(image: Image) -> bool:
    """Say whether zeros surround measured values, and not the few levels of a drawing."""
    if _faces(image).any(axis=0).mean() > 1 - STRIPPED_BORDER:
        return False
    return len(np.unique_counts(_sample(image)[0]).values) > MAX_CLASSES // 4 + 1


def _faces(image: Image) -> Array:
    """Return the (channels, N) values on the outside of the grid."""
    values = image.values
    ends = (np.moveaxis(values, axis, 1)[:, [0, -1]] for axis in range(1, values.ndim))
    return np.concatenate([end.reshape(len(values), -1) for end in ends], axis=1)


def _sample(image: Image) -> Array:
    """Return (channels, N) values from all over the grid."""
    thinned = image.values[:, *thinning(image.geometry.shape, SAMPLE)]
    return thinned.reshape(len(thinned), -1)
