"""How far the parts of two images still are from each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smmseg.image import Array
from smmseg.registration.initialize.block_matching import BlockMatches
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import MIDDLE, finest_pixel, pixel_for

LARGEST_MISFIT = 3.0  # In pixels: the paper's limit for a failure.
BLOCK_SIDE = {2: 9, 3: 6}  # Smaller blocks share their chance matches. Larger ones blur a bend.
REACH = {2: 4, 3: 3}  # In steps, which are pixels in a small image. It must reach the limit.
LEEWAY = 1.5  # Standard errors taken off what neighbours share, and the factor that it then gets.


@dataclass(frozen=True, order=True)
class Misfit:
    """A distance that is left, and the pixel size of the less detailed image, as lengths."""

    length: float = 0.0
    pixel: float = 1.0

    @property
    def large(self) -> bool:
        """Whether it is too far for the images to count as registered."""
        return self.length > LARGEST_MISFIT * self.pixel


def local_misfit(pair: Sequence[Pyramid], pose: Array, unit: float = 1.0) -> Misfit:
    """Return the typical distance from a block to its match, in units of the first image's space.

    Thumbnails see far, and larger ones follow until a step is as short as what is to be measured.
    """
    poses, dims, found = np.array([np.eye(len(pose)), pose]), pair[0].dims, 0.0
    pixel, size = finest_pixel(pair, poses), MIDDLE[dims]
    while True:
        matches = BlockMatches.of(pair, pose, size, side=BLOCK_SIDE[dims], reach=REACH[dims])
        found = max(found, _distance(matches))
        step = pixel_for(pair, poses, size)
        enough = (dims - 1) * max(LARGEST_MISFIT * pixel, found)  # Finer volumes cost too much.
        if step < enough or size >= 512:
            return Misfit(found / unit, pixel / unit)
        found *= found > step / 2  # Less is within a thumbnail's own error.
        size *= 2


def _distance(matches: BlockMatches) -> float:
    scores, shifts = matches.scores, matches.shifts
    # Along a straight edge, or in a pattern, many shifts match. The shortest counts.
    best = (scores * 0.92 ** np.linalg.norm(shifts, axis=0)[:, None]).argmax(axis=0)
    near = (np.abs(shifts[..., None] - shifts[:, None]) <= 1).all(axis=0).take(best, axis=1)
    peaks = np.maximum(scores, 0) ** 2 * near + 1e-30
    moves = matches.steps @ (shifts @ peaks / peaks.sum(axis=0))
    weights = np.sqrt(scores[best, range(len(best))].clip(0))
    shape = matches.centres.shape
    return float(confirmed_distance(moves.reshape(1, *shape), weights.reshape(1, *shape[1:]))[0])


def confirmed_distance(moves: Array, weights: Array) -> Array:
    """Return the mean move of some blocks, as far as their neighbours bear it out.

    Neighbours share a true misfit, and not their noise or their chance matches.

    Args:
        moves: Shape (N, dims, *blocks), for N images.
        weights: Shape (N, *blocks).
    """

    def neighbours(fields: Array) -> Array:
        """Return the dot products of all neighbours in (N, C, *blocks) fields, shape (N, pairs)."""
        lines = (fields.swapaxes(2, axis) for axis in range(2, fields.ndim))
        products = ((each[:, :, 1:] * each[:, :, :-1]).sum(axis=1) for each in lines)
        return np.hstack([each.reshape(len(fields), -1) for each in products])

    weights = weights[:, None] + 1e-15 * (weights.max() or 1)
    terms, axes = neighbours(moves * weights), tuple(range(1, moves.ndim))
    sure = (terms.sum(axis=1) - LEEWAY * np.linalg.norm(terms, axis=1)).clip(0)
    shared = sure / (neighbours(weights).sum(axis=1) + 1e-300)
    lengths = np.linalg.norm(moves, axis=1, keepdims=True)
    mean = (weights * lengths).sum(axis=axes) / weights.sum(axis=axes)
    return np.asarray(np.minimum(mean, LEEWAY * np.sqrt(shared)))
