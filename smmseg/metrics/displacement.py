"""err: how far an estimated transform leaves each pixel from where it belongs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.image import Array, Geometry, Mask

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
    estimate: ArrayLike, truth: ArrayLike, reference: Geometry, mask: Mask | None = None
) -> Displacement:
    """Compare two homogeneous matrices that take points of the reference to one image.

    Args:
        estimate: T̂, shape (3, 3) or (4, 4).
        truth: T, of the same shape.
        reference: The grid to average over. Past 512 x 512 pixels, an even sample stands for it.
        mask: The pixels of that grid to count. By default all count.
    """
    to_point = reference.index_to_point
    if not np.shape(estimate) == np.shape(truth) == to_point.shape:
        raise InputError(f"a {len(reference.shape)}-D grid needs matrices of {to_point.shape}")
    round_trip = np.linalg.solve(np.asarray(estimate, float), np.asarray(truth, float))
    in_points = round_trip @ to_point - to_point
    in_pixels = np.linalg.solve(to_point, in_points)
    indices = _lattice(reference.shape, MOST_POINTS) if mask is None else _within(mask)
    return Displacement(_mean_length(in_points, indices), _mean_length(in_pixels, indices))


def offset(matrix: ArrayLike, reference: Geometry) -> float:
    """Return the mean distance that a matrix moves the reference's pixels, to about 0.1%."""
    to_point = reference.index_to_point
    return _mean_length(
        np.asarray(matrix) @ to_point - to_point, _lattice(reference.shape, 1 << 14)
    )


def _mean_length(matrix: Array, indices: Array) -> float:
    return float(np.linalg.norm(matrix[:-1, :-1] @ indices + matrix[:-1, -1:], axis=0).mean())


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
