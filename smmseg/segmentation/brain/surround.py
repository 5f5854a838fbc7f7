"""What lies around a stripped brain, once it has been z-scored, padded or resampled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from smmseg.image import Array, Mask

AROUND = 0.3  # The least share of the outer faces that is background, even if cropped tightly.
RINGING = 0.04  # Of a brain's intensity: what resampling leaves around it, or nothing.
ROUNDING = 1e-4  # Of the range of values: how much a constant may vary.
DRAWN_LEVELS = 16  # With so few values, a constant is a tissue of a drawing.
FAINT, FAINT_SHARE = 0.03, 0.3  # An edge has faded if this share of it is so faint.
LEAST_COVER = 0.2  # Of its brightest neighbour: a voxel on a faded edge with less is no tissue.


@dataclass(frozen=True, eq=False)
class Surround:
    """A rule for the voxels around a brain. It looks no farther than three voxels.

    Attributes:
        level: Shape (channels,): the value of the brain's own background.
        padding: The same for a second background, outside the first.
        margin: Shape (channels,): how far resampling has made the background ring, if it has.
        amid: Whether tissue has the background's value too, so that only flatness parts them.
        faded: Whether resampling has mixed the outermost voxels with the background.
    """

    level: Array
    padding: Array | None = None
    margin: Array | None = None
    amid: bool = False
    faded: bool = False

    @classmethod
    def of(cls, values: Array, faces: Array, sample: Array) -> Self | None:
        """Find the background of (channels, *grid) values, given its faces and a sample."""
        level, padding = np.sort(faces)[:, (faces.shape[1] - 1) // 2], None
        if np.mean(faces[0] == 0) > AROUND:
            level = np.zeros_like(level)
        if np.mean(np.abs(faces[0] - level[0]) <= abs(_margin(sample, level)[0])) < AROUND:
            return None
        within = sample[:, (sample != level[:, None]).any(axis=0)]
        if (inner := _dark_constant(within)) is not None:
            level, padding, sample = inner, level, within
        offsets, margin = _offsets(sample, level), _margin(sample, level)
        near = (np.abs(offsets) < margin[:, None]).all(axis=0)
        rings = np.sum(near & offsets.any(axis=0)) > 0.1 * np.sum(~near) and not near.all()
        amid = np.sum(offsets[0, ~near] > 0) <= 0.9 * np.sum(~near)
        found = cls(level, padding, margin if rings else None, bool(amid))
        return found if amid or rings else replace(found, faded=found._has_faded(values))

    def brain(self, values: Array) -> Mask:
        """Return which voxels of (channels, *grid) values are not background."""
        kept = self._by_value(values)
        if self.amid and self.margin is not None:
            from scipy import ndimage

            offsets = _offsets(values, self.level)
            near = (np.abs(offsets) < _per_channel(self.margin, values)).all(axis=0)
            # The last ring is too strong to be near the level, so flat parts grow by a voxel.
            kept &= ~ndimage.binary_dilation(ndimage.grey_opening(near, 3))
        if self.faded:
            from scipy import ndimage

            heights = _offsets(values[:1], self.level[:1])[0] * kept
            covered = heights > LEAST_COVER * ndimage.maximum_filter(heights, 3)
            kept &= covered | ndimage.binary_erosion(kept, border_value=1)
        return kept

    def _by_value(self, values: Array) -> Mask:
        level = _per_channel(self.level, values)
        if self.margin is None or self.amid:
            kept = (values != level).any(axis=0)
        else:
            kept = (values > level + _per_channel(self.margin, values)).any(axis=0)
        if self.padding is not None:
            kept &= (values != _per_channel(self.padding, values)).any(axis=0)
        return np.asarray(kept)

    def _has_faded(self, values: Array) -> bool:
        """Say whether the brain's edge, where some lines cross it, is often all but background."""
        lines = values[:, *[slice(None, None, 3)] * (values.ndim - 2)]
        kept = self._by_value(lines)
        heights = _offsets(lines[:1], self.level[:1])[0]
        edge = heights[..., 1:-1][kept[..., 1:-1] & ~(kept[..., :-2] & kept[..., 2:])]
        if not edge.size:
            return False
        return bool(np.mean(edge < FAINT * np.median(heights[kept])) > FAINT_SHARE)


def _dark_constant(sample: Array) -> Array | None:
    """Return the value that the darkest of (channels, N) values share, if very many do."""
    sample = sample[:, np.isfinite(sample).all(axis=0)]
    if len(np.unique(sample[0])) <= DRAWN_LEVELS:
        return None
    ranked = sample[:, np.argsort(sample[0])]
    shares = np.array([AROUND / 2, AROUND * 3 / 2, 0.99])
    low, middle, high = ranked[0, (shares * ranked.shape[1]).astype(int)].astype(float)
    flat = middle - low < ROUNDING * (high - low)
    return ranked[:, int(AROUND * ranked.shape[1])] if flat else None


def _margin(sample: Array, level: Array) -> Array:
    return np.asarray(RINGING * np.percentile(_offsets(sample, level), 99, axis=1))


def _offsets(values: Array, level: Array) -> Array:
    return np.asarray(
        np.nan_to_num(np.subtract(values, _per_channel(level, values), dtype=np.float32))
    )


def _per_channel(numbers: Array, values: Array) -> Array:
    return numbers.reshape(-1, *[1] * (values.ndim - 1))
