"""Spatial priors: checking them, and making them from other subjects' label maps."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.image import Array, Image, as_image
from smmseg.mixture import Window
from smmseg.mixture.priors import PRIOR_FLOOR
from smmseg.parallel import thread_map
from smmseg.settings.segmentation import MAX_CLASSES

ATLAS_FLOOR = 1e-5  # An atlas is never sure enough to rule a class out.
BLUR = 1.75  # In pixels: an aligned atlas is still not the subject.


def atlas_priors(label_maps: Sequence[Image | ArrayLike]) -> Array:
    """Return (K, *grid) priors: the blurred share of aligned label maps that vote for 1..K.

    Examples:
        >>> halves = np.repeat([[1, 2]], 20, axis=1).repeat(20, axis=0)
        >>> atlas_priors([halves, halves, 3 - halves])[:, 10, 10].round(2)
        array([0.67, 0.33], dtype=float32)
    """
    images = [as_image(labels) for labels in label_maps]
    if len({image.geometry.shape for image in images}) != 1:
        raise InputError("an atlas needs one or more label maps, all on one grid")
    maps, spacing = [image.values[0] for image in images], np.array(images[0].geometry.spacing)
    classes = int(max(labels.max() for labels in maps))
    if not 2 <= classes <= MAX_CLASSES:
        raise InputError(
            f"atlas labels must be 1 to K, with K from 2 to {MAX_CLASSES}, not {classes}"
        )
    window = Window.gaussian(BLUR * spacing.min() / spacing, radius=5)
    total = len(maps) / window.central_share

    def share(label: int) -> Array:
        votes = np.zeros_like(maps[0], np.float32)
        for labels in maps:
            votes += labels == label
        if not votes.any():
            raise InputError(
                f"atlas labels must be 1 to {classes} without gaps, but {label} is missing"
            )
        return window.sum(votes / np.float32(total))

    return np.stack(thread_map(share, range(1, classes + 1)))


def checked_priors(priors: ArrayLike, grid: tuple[int, ...]) -> Array:
    """Return (K, *grid) spatial priors as float32 shares. See `_shares`."""
    maps = np.asarray(priors, np.float32)
    if maps.shape[1:] != grid or not 2 <= len(maps) <= MAX_CLASSES:
        raise InputError(f"priors need one map of shape {grid} for each class, not {maps.shape}")
    maps = np.where(np.isfinite(maps), maps, 0)
    if not (maps > 0).any(axis=tuple(range(1, maps.ndim))).all():
        raise InputError("a prior map has no positive value")
    if maps.min() < -0.5 * maps.max():  # Cubic resampling leaves small undershoots.
        raise InputError(f"priors must be probabilities, but one is {maps.min():.3g}")
    return _shares(maps)


def atlas_factors(shares: Array, weight: float) -> Array:
    """Return the factors by which spatial priors of a weight multiply π."""
    return np.ascontiguousarray(np.maximum(shares**weight, PRIOR_FLOOR))


def _shares(priors: Array) -> Array:
    """Return priors that sum to 1 at each pixel, and are equal where the maps are silent."""
    shares = np.maximum(priors, 0)
    shares += ATLAS_FLOOR * (shares.max() or 1)
    shares /= shares.sum(axis=0)
    return np.asarray(shares)
