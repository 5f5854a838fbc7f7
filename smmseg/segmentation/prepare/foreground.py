"""Which pixels are segmented."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from smmseg.errors import SettingsError
from smmseg.image import Array, Image
from smmseg.intensity.padding import padding_ceiling
from smmseg.settings import SegmentSettings
from smmseg.settings.segmentation import MASK_WORDS, MAX_CLASSES

STRIPPED_BORDER = 0.75  # A scan counts as stripped when this share of its outer faces is zero.
AROUND = 0.3  # The same for a scan that is known to be a brain, which may be cropped tightly.
RINGING = 0.04  # Of a brain's intensity: what resampling leaves around it, or nothing.
SAMPLE = 100_000
KEEP_ALL = "as label 0; `mask='all'` segments it too."


@dataclass(frozen=True, eq=False)
class Background:
    """A rule for the pixels to leave out. It goes by value, so it holds for any part of an image.

    Attributes:
        level: Shape (channels,), or one number: the background's value. None leaves nothing out.
        margin: If it is given, all that lies below `level` + `margin` is background.
        note: What to tell the user, if the rule is a guess.
    """

    level: Array | float | None = None
    margin: Array | None = None
    note: str | None = None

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
            return cls(*_around_a_brain(image))
        if (ceiling := padding_ceiling(image)) is not None:
            return cls(
                ceiling, np.zeros(1), f"The padding below {ceiling:.0f} was left out, {KEEP_ALL}"
            )
        if image.geometry.world is not None and _is_stripped(image):
            return cls(0.0, note=f"The zero background was left out, {KEEP_ALL}")
        return cls()

    def removed(self, image: Image) -> Image:
        """Return the image with its background invalid."""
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


def _around_a_brain(image: Image) -> tuple[Array | None, Array | None]:
    """Return the usual value of the outer faces, with a margin if much lies only near it."""
    faces, sample = np.sort(_faces(image)), _sample(image).astype(float)
    level = faces[:, (faces.shape[1] - 1) // 2]
    if np.mean(faces[0] == 0) > AROUND:
        level = np.zeros_like(level)
    offsets = np.nan_to_num(sample - level[:, None])
    margin = RINGING * np.percentile(offsets, 99, axis=1)
    if np.mean(np.abs(faces[0] - level[0]) <= abs(margin[0])) < AROUND:
        return None, None
    near = (np.abs(offsets) < margin[:, None]).all(axis=0)
    inexact = np.sum(near & offsets.any(axis=0)) > 0.1 * np.sum(~near)
    above = np.mean(offsets[0, ~near] > 0) > 0.9 if not near.all() else False
    return level, margin if inexact and above else None


def _faces(image: Image) -> Array:
    """Return the (channels, N) values on the outside of the grid."""
    values = image.values
    ends = (np.moveaxis(values, axis, 1)[:, [0, -1]] for axis in range(1, values.ndim))
    return np.concatenate([end.reshape(len(values), -1) for end in ends], axis=1)


def _sample(image: Image) -> Array:
    """Return (channels, N) values from all over the grid."""
    step = round((image.values[0].size / SAMPLE) ** (1 / len(image.geometry.shape))) or 1
    thinned = image.values[:, *[slice(None, None, step)] * len(image.geometry.shape)]
    return thinned.reshape(len(thinned), -1)
