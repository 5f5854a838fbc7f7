"""The coarse search: for each trial rotation and scale, every shift at once by FFT.

It correlates the orientation of edges, which is the same whichever side of an edge is brighter.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import permutations, product

import numpy as np

from smmseg.image import Array
from smmseg.registration.pyramid.edges import normals, orientations
from smmseg.registration.pyramid.levels import Pyramid, pixel_for
from smmseg.settings.registration import MotionModel
from smmseg.transforms.matrices import affine, exponential
from smmseg.transforms.motion import generators

LARGEST_CANVAS = {2: 512, 3: 64}
WHITENING = 3.0  # Variation slower than a Gaussian of so many pixels is left out.
NEAR_EQUAL = 3.0  # Peaks within so many standard deviations of the highest go smallest turn first.
ZOOMS = 2 ** (np.array([-5, -4, -3, -2, -1, 1, 2, 3, 4, 5]) / 5)


@dataclass(frozen=True)
class Sweep:
    """One attempt to lock a pair of images on to each other.

    Attributes:
        thumbnail_size: The size of the thumbnails, in pixels across the smaller image.
        step: Degrees between the rotations tried.
        limit: The largest rotation, in degrees.
        matches: The sizes, like `thumbnail_size`, at which block matching then follows a peak.
        edge_floor: The gradient at which an edge counts half, as a share of the mean gradient.
        guesses: How many of the best peaks are followed.
        all_angles: Whether to try quarter turns too, and zooms if the model has them.
    """

    thumbnail_size: int
    step: int
    limit: int
    matches: tuple[int, ...]
    edge_floor: float = 1.0
    guesses: int = 1
    all_angles: bool = False


# Start with small thumbnails. Retry at higher resolution with weak edges, which are all that
# survives a change of lighting, and then over all angles.
SWEEPS = {
    2: (
        Sweep(32, 8, 32, (32, 80)),
        Sweep(100, 3, 33, (80, 128), edge_floor=0.3, guesses=2),
        Sweep(44, 6, 180, (32, 52, 80), edge_floor=1.5, guesses=3, all_angles=True),
    ),
    3: (
        Sweep(16, 15, 15, (16, 16, 26)),
        Sweep(28, 10, 15, (26, 40), edge_floor=0.3, guesses=2),
        Sweep(16, 15, 45, (16, 16, 26), guesses=3, all_angles=True),
    ),
}


@dataclass(frozen=True, eq=False)
class Peak:
    """A candidate pose of the second image in the first one's space, and its correlation."""

    pose: Array
    height: float


class Search:
    """Finds candidate poses for pairs of images, and keeps the spectra that pairs share."""

    def __init__(self, sweep: Sweep, model: MotionModel, dims: int) -> None:
        self._sweep = sweep
        self._trials = _trials(sweep, model, dims)
        kept = 8 * len(self._trials) if len(self._trials) < 10 else 0  # Eight images' worth.
        self._spectrum = lru_cache(maxsize=kept)(self._compute_spectrum)

    def peaks(self, first: Pyramid, second: Pyramid) -> list[Peak]:
        """Return the sweep's guesses, best first. Each is the best shift under its trial."""
        pixel, canvas = _canvas(first, second, self._sweep)
        fixed = self._spectrum(first, 0, pixel, canvas).conj() * _high_pass(canvas)
        peaks = []
        for trial, linear in enumerate(self._trials):
            cross = (fixed * self._spectrum(second, trial, pixel, canvas)).sum(axis=0)
            scores = np.fft.irfftn(cross, canvas, range(first.dims))
            best, half = np.unravel_index(scores.argmax(), canvas), np.array(canvas) // 2
            shift = ((best + half) % canvas - half) * pixel
            pose = affine(linear, second.centre + linear @ (shift - first.centre))
            peaks.append(Peak(pose, float(scores[best])))
        chance = scores.std()  # Of the last trial. Every trial has about the same.
        enough = max(peak.height for peak in peaks) - NEAR_EQUAL * chance
        return sorted(peaks, key=lambda peak: -min(peak.height, enough))[: self._sweep.guesses]

    def _compute_spectrum(
        self, pyramid: Pyramid, trial: int, pixel: float, canvas: tuple[int, ...]
    ) -> Array:
        pose = affine(self._trials[trial], pyramid.centre)
        level, points = pyramid.level(pixel / 1.2, pose), _canvas_points(canvas) * pixel
        inside = np.flatnonzero(level.covers(pose, points))
        gradients = level.sample(pose, points.take(inside, axis=1))[1]
        channels = orientations(normals(gradients, self._sweep.edge_floor))
        channels -= channels.sum(axis=1, keepdims=True) / max(len(inside), 1)
        field = np.zeros((len(channels), points.shape[1]), np.float32)
        field[:, inside] = channels / (np.linalg.norm(channels) + 1e-12)
        return np.fft.rfftn(field.reshape(-1, *canvas), axes=range(1, len(canvas) + 1))


@lru_cache(maxsize=4)
def _high_pass(canvas: tuple[int, ...]) -> Array:
    """Return the filter that sharpens peaks, by leaving out directions that whole regions share."""
    frequencies = np.ix_(*map(np.fft.fftfreq, canvas[:-1]), np.fft.rfftfreq(canvas[-1]))
    squares = sum(frequency**2 for frequency in frequencies)
    return np.asarray(1 - np.exp(-2 * (np.pi * WHITENING) ** 2 * squares), np.float32)


def _canvas(first: Pyramid, second: Pyramid, sweep: Sweep) -> tuple[float, tuple[int, ...]]:
    """Return a pixel size and a shape that holds the larger image and half of the smaller."""
    levels = first.finest, second.finest
    extents = np.array([np.abs(level.to_space[:-1, :-1]) @ level.shape for level in levels])
    span = extents.max(axis=0) + extents.min(axis=0) / 2
    affordable = span.prod() ** (1 / first.dims) / LARGEST_CANVAS[first.dims]
    wanted = max(pixel_for([first, second], sweep.thumbnail_size), affordable)
    pixel = 2 ** (round(4 * np.log2(wanted)) / 4)  # Rounded, so that pairs share their spectra.
    return pixel, tuple(_quick_length(length) for length in span / pixel)


def _quick_length(least: float) -> int:
    """Return the next length whose FFT is quick."""
    return min(odd << max(int(np.ceil(np.log2(least / odd))), 0) for odd in (1, 3, 5, 7, 9, 15))


@lru_cache(maxsize=4)
def _canvas_points(canvas: tuple[int, ...]) -> Array:
    return np.asarray(np.indices(canvas).reshape(len(canvas), -1) - np.array([canvas]).T // 2)


@cache
def _trials(sweep: Sweep, model: MotionModel, dims: int) -> list[Array]:
    """Return the linear maps to try, the identity first."""
    if model == "translation":
        return [np.eye(dims)]
    trials = _rotations(dims, sweep.step, sweep.limit)
    if sweep.all_angles:
        zooms = [] if model == "rigid" else ZOOMS
        trials += _quarter_turns(dims) + [zoom * turn for zoom in zooms for turn in trials[:7]]
    return trials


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
