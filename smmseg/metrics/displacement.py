"""err: how far an estimated transform leaves each pixel from where it belongs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array, Mask
from smmseg.transforms.transform import Transform, as_transform

FAILURE = 3.0  # A registration that is off by more pixels (or voxels) than this has failed.
MOST_POINTS = 1 << 18


@dataclass(frozen=True)
class Displacement:
    """The mean of ‖T̂⁻¹(T x) − x‖ over the reference, for a true T and its estimate T̂.

    Attributes:
        err: In the units of the matrices: millimetres in world space, otherwise pixels.
        pixels: In pixels or voxels of the reference.
    """

    err: float
    pixels: float

    @property
    def failed(self) -> bool:
        """Whether the estimate is off by more than 3 pixels."""
        return self.pixels > FAILURE


def displacement(
    estimate: Transform | ArrayLike,
    truth: Transform | ArrayLike,
    reference: Geometry,
    mask: Mask | None = None,
) -> Displacement:
    """Compare two transforms, or their matrices, that take points of the reference to one image.

    Args:
        estimate: T̂.
        truth: T.
        reference: The grid to average over. Past 512 x 512 pixels, an even sample stands for it.
        mask: The pixels of that grid to count. By default all count.
    """
    to_point = Transform(reference.index_to_point)
    found, true = as_transform(estimate), as_transform(truth)
    if not found.dims == true.dims == to_point.dims:
        raise InputError(f"a {to_point.dims}-D grid needs matrices of {to_point.matrix.shape}")
    indices = _lattice(reference.shape, MOST_POINTS) if mask is None else _within(mask)
    points = to_point.map(indices)
    returned = (found.inverse() @ true).map(points)
    in_pixels = _mean_length(to_point.inverse().map(returned) - indices)
    return Displacement(_mean_length(returned - points), in_pixels)


def offsets(transforms: Sequence[Transform], reference: Geometry) -> list[float]:
    """Return the mean distance that each transform moves the reference's pixels, to about 1%."""
    points = Transform(reference.index_to_point).map(_lattice(reference.shape, 1 << 10))
    return [_mean_length(transform.map(points) - points) for transform in transforms]


def _mean_length(vectors: Array) -> float:
    return float(np.linalg.norm(vectors, axis=0).mean())


def _lattice(shape: tuple[int, ...], most: int) -> Array:
    """Return the (dims, N) centres of about `most` equal cells, or of the pixels if fewer."""
    cell = max(1.0, (np.prod(shape) / most) ** (1 / len(shape)))
    counts = np.ceil(np.divide(shape, cell)).astype(int)
    cells = np.indices(counts.tolist()).reshape(len(shape), -1)
    centres: Array = (cells + 0.5) * np.divide(shape, counts)[:, None] - 0.5
    return centres


def _within(mask: Mask) -> Array:
    """Return the (dims, N) indices of the mask's pixels, evenly thinned if there are many."""
    flat = np.flatnonzero(mask)
    if not flat.size:
        raise InputError("the mask is empty")
    return np.array(np.unravel_index(flat[:: 1 + flat.size // MOST_POINTS], mask.shape))
