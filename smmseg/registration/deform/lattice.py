"""From the fitted displacements, which start in the ensemble's middle, to `Warp`s."""

from collections.abc import Sequence

import numpy as np

from smmseg.image import Array
from smmseg.mixture import Window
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
            field = unfolded(moved.reshape(field.shape).astype(np.float32))
        if np.abs(field * steps).max() < NEGLIGIBLE * box.finest.min():
            return transforms[image]
        return Warp(transforms[image].matrix, box.to_point @ np.diag([*cells.spacing, 1]), field)

    return thread_map(warp, range(len(transforms)))


def unfolded(field: Array) -> Array:
    """Smooth a field in place around each cell that it crushes, ever more widely, until none is."""
    from scipy import ndimage

    window, rounds = Window.box([1] * len(field)), 0
    while (crushed := fields.least_determinants(field) < LEAST_VOLUME).any():
        rounds += 1
        reach = 1 + rounds // 4
        around = ndimage.maximum_filter(crushed, 2 * reach + 1)
        for tight in ndimage.find_objects(ndimage.label(around)[0]):
            region = tuple(slice(max(each.start - 1, 0), each.stop + 1) for each in tight)
            part = field[:, *region]
            weights = window.sum(np.ones_like(part[0]))
            for _ in range(reach**2):
                np.copyto(part, window.sum(part) / weights, where=around[region])
    return field
