"""From the fitted displacements, which start in the ensemble's middle, to `Warp`s."""

from collections.abc import Sequence

import numpy as np

from smmseg.image import Array
from smmseg.parallel import thread_map
from smmseg.registration.deform.basis import Box, Waves
from smmseg.transforms import fields
from smmseg.transforms.transform import Transform
from smmseg.transforms.warp import Warp

LEAST_VOLUME = 0.05  # No corner of a cell shrinks to less than this share.
NEGLIGIBLE = 0.05  # An image that would move by less than this many pixels keeps its matrix.


def warps(
    transforms: Sequence[Transform],
    coefficients: Array,
    box: Box,
    spacing: float,
    reference: int | None,
) -> list[Transform]:
    """Return each global transform with its displacement, on nodes about `spacing` apart."""
    cells = box.grid(spacing)
    shape, dims = tuple(size + 1 for size in cells.shape), len(cells.shape)
    axes = [np.arange(size) * step for size, step in zip(shape, cells.spacing, strict=True)]
    waves = Waves(box, coefficients.shape[2:], axes)
    steps = cells.spacing.reshape(-1, *[1] * dims).astype(np.float32)
    nodes = middles = np.indices(shape, float).reshape(dims, -1)

    def from_middle(image: int) -> Array:
        return unfolded(waves.field(coefficients[image]) / steps)

    if reference is not None:
        middles = fields.undisplaced(from_middle(reference), nodes)

    def warp(image: int) -> Transform:
        if image == reference:
            return transforms[image]
        field = from_middle(image)
        if reference is not None:
            moved = fields.displaced(field, middles) - nodes
            field = unfolded(moved.reshape(field.shape))
        if np.abs(field * steps).max() < NEGLIGIBLE * box.finest.min():
            return transforms[image]
        return Warp(transforms[image].matrix, box.to_point @ np.diag([*cells.spacing, 1]), field)

    return thread_map(warp, range(len(transforms)))


def unfolded(field: Array) -> Array:
    """Smooth a field around each cell that it crushes, ever more widely, until there is none.

    The smoothing fades out with distance, since a hard edge to it would crush other cells.
    """
    width, field = 0.8, _rounded(field)
    while (crushed := fields.least_determinants(field) < LEAST_VOLUME).any():
        from scipy.ndimage import gaussian_filter

        nearness = gaussian_filter(crushed.astype(np.float32), width)
        shares = np.minimum(nearness / nearness[crushed].min(), 1)
        smooth = gaussian_filter(field, (0, *[width] * len(field)), mode="nearest")
        field = _rounded(field + shares * (smooth - field))
        width *= 1.1
    return field


def _rounded(field: Array) -> Array:
    """Round to half precision, in which a warp is stored in half the space."""
    return field.astype(np.float16).astype(np.float32)
