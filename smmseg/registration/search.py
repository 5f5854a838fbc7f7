"""The coarse search: for each trial rotation and scale, every shift at once by FFT.

It correlates the orientation of edges, which is the same whichever side of an edge is brighter.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations, permutations, product

import numpy as np

from smmseg.image import Array
from smmseg.registration.motion import affine, exponential, generators
from smmseg.registration.pyramid import Pyramid
from smmseg.settings.registration import MotionModel

THUMBNAIL = {2: 36, 3: 20}  # Pixels across the smaller image of a pair.
LARGEST_CANVAS = {2: 512, 3: 64}
NEAR_TURNS = {2: (8, 32), 3: (15, 15)}  # The step and the limit, in degrees.
FAR_TURNS = {2: (6, 180), 3: (18, 45)}
ZOOMS = 2 ** (np.array([-5, -4, -3, -2, -1, 1, 2, 3, 4, 5]) / 5)


@dataclass(frozen=True, eq=False)
class Peak:
    """A candidate pose of the second image in the first one's space, and its correlation."""

    pose: Array
    height: float


def coarsest_pixel(pyramids: list[Pyramid]) -> float:
    """Return the pixel size at which the smallest of the images is a thumbnail."""
    dims = pyramids[0].dims
    return float(min(pyramid.volume for pyramid in pyramids) ** (1 / dims) / THUMBNAIL[dims])


class Search:
    """Finds candidate poses for pairs of images, and keeps the spectra that pairs share."""

    def __init__(self, model: MotionModel, dims: int, wide: bool) -> None:
        self._trials = _trials(model, dims, wide)
        self._detail = 1.5 if wide and (dims == 2 or model == "translation") else 1
        self._spectrum = lru_cache(maxsize=0 if wide else 128)(self._compute_spectrum)

    def peaks(self, first: Pyramid, second: Pyramid) -> list[Peak]:
        """Return the best shift under each trial, best first."""
        pixel, canvas = _canvas(first, second, self._detail)
        fixed = self._spectrum(first, 0, pixel, canvas).conj()
        peaks = []
        for trial, linear in enumerate(self._trials):
            product = (fixed * self._spectrum(second, trial, pixel, canvas)).sum(axis=0)
            scores = np.fft.irfftn(product, canvas, range(first.dims))
            best, half = np.unravel_index(scores.argmax(), canvas), np.array(canvas) // 2
            shift = ((best + half) % canvas - half) * pixel
            pose = affine(linear, second.centre + linear @ (shift - first.centre))
            peaks.append(Peak(pose, float(scores[best])))
        return sorted(peaks, key=lambda peak: -peak.height)

    def _compute_spectrum(
        self, pyramid: Pyramid, trial: int, pixel: float, canvas: tuple[int, ...]
    ) -> Array:
        pose = affine(self._trials[trial], pyramid.centre)
        level, points = pyramid.level(pixel / 1.2, pose), _canvas_points(canvas) * pixel
        inside = np.flatnonzero(level.covers(pose, points))
        channels = orientations(level.sample(pose, points.take(inside, axis=1))[1])
        channels -= channels.sum(axis=1, keepdims=True) / max(len(inside), 1)
        field = np.zeros((len(channels), points.shape[1]), np.float32)
        field[:, inside] = channels / (np.linalg.norm(channels) + 1e-12)
        return np.fft.rfftn(field.reshape(-1, *canvas), axes=range(1, len(canvas) + 1))


def orientations(gradients: Array) -> Array:
    """Return the traceless part of n nᵀ as channels, for (dims, N) gradients.

    n is the unit normal of a strong edge and fades to 0 for a weak one. The dot product of two
    results is cos² θ − 1/dims for strong edges at an angle θ, so 0 on average for unrelated ones.
    """
    dims, count = gradients.shape
    squares = gradients * gradients
    energy = squares.sum(axis=0)
    typical = np.sqrt(energy).sum() / max(count, 1)
    diagonal = [
        (squares[:i].sum(axis=0) - i * squares[i]) / (i * i + i) ** 0.5 for i in range(1, dims)
    ]
    mixed = [2**0.5 * a * b for a, b in combinations(gradients, 2)]
    return np.asarray(np.array(diagonal + mixed) / (energy + (0.5 * typical) ** 2 + 1e-30))


def _canvas(first: Pyramid, second: Pyramid, detail: float) -> tuple[float, tuple[int, ...]]:
    """Return a pixel size and a shape that holds the larger image and half of the smaller."""
    levels = first.finest, second.finest
    extents = np.array([np.abs(level.to_space[:-1, :-1]) @ level.shape for level in levels])
    span = extents.max(axis=0) + extents.min(axis=0) / 2
    affordable = span.prod() ** (1 / first.dims) / LARGEST_CANVAS[first.dims]
    pixel = max(coarsest_pixel([first, second]) / detail, affordable)
    return pixel, tuple(_quick_length(length) for length in span / pixel)


def _quick_length(least: float) -> int:
    """Return the next length whose FFT is quick."""
    return min(odd << max(int(np.ceil(np.log2(least / odd))), 0) for odd in (1, 3, 5, 7, 9, 15))


@lru_cache(maxsize=4)
def _canvas_points(canvas: tuple[int, ...]) -> Array:
    return np.indices(canvas).reshape(len(canvas), -1) - (np.array(canvas) // 2)[:, None]


@cache
def _trials(model: MotionModel, dims: int, wide: bool) -> list[Array]:
    """Return the linear maps to try, the identity first."""
    if model == "translation":
        return [np.eye(dims)]
    near = _rotations(dims, *NEAR_TURNS[dims])
    if not wide:
        return near
    zoomed = [] if model == "rigid" else [zoom * turn for zoom in ZOOMS for turn in near]
    return _rotations(dims, *FAR_TURNS[dims]) + _quarter_turns(dims) + zoomed


def _rotations(dims: int, step: int, limit: int) -> list[Array]:
    """Return the rotations whose vectors lie on a lattice within a ball, smallest first."""
    turns = generators("rigid", dims)[dims:]
    angles = np.arange(-(limit // step), limit // step + 1) * step
    vectors = sorted(product(angles, repeat=len(turns)), key=np.linalg.norm)
    within = np.radians([vector for vector in vectors if np.linalg.norm(vector) <= limit])
    return list(exponential(np.tensordot(within, turns, 1))[:, :-1, :-1])


def _quarter_turns(dims: int) -> list[Array]:
    """Return the rotations that exchange axes, as a header with the wrong orientation does."""
    orders, signs = permutations(np.eye(dims)), product((1, -1), repeat=dims)
    matrices = [np.array(order) * sign for order, sign in product(orders, signs)]
    return [matrix for matrix in matrices[1:] if np.linalg.det(matrix) > 0]
