"""The coarse search: for each trial rotation and zoom, every shift at once by FFT.

It correlates the orientation of edges, which is the same whichever side of an edge is brighter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from math import ceil, prod

import numpy as np

from smmseg.image import Array
from smmseg.registration.pyramid.edges import normals, orientations
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import pixel_for
from smmseg.transforms.matrices import affine

LARGEST_CANVAS = 2**18  # In pixels.
WHITENING = 3.0  # Variation slower than a Gaussian of so many pixels is left out.
RIVAL = 0.5  # A peak with this share of the height of another may turn out to be the true one.
NEAR_EQUAL = 0.95  # Peaks with this share of the highest go in the order of the trials.


@dataclass(frozen=True, eq=False)
class Peak:
    """The best shift under one trial.

    Attributes:
        pose: That of the second image in the first one's space.
        height: Its correlation, on a scale on which chance is the same for every zoom.
        alone: Whether no other shift comes near it, as one would in a pattern or in noise.
    """

    pose: Array
    height: float
    alone: bool


class Search:
    """Finds candidate poses for pairs of images, and keeps the spectra that pairs share.

    Args:
        trials: Shape (T, dims, dims): the linear maps to try, from the least motion up.
        thumbnail_size: The resolution, in pixels across the smaller image.
        edge_floor: As for `normals`.
    """

    def __init__(self, trials: Array, thumbnail_size: int, edge_floor: float) -> None:
        self._trials, self._size = trials, thumbnail_size
        kept = 12 * len(trials) if len(trials) < 12 else 2  # Few trials make for quick pairs.
        self._spectrum = lru_cache(maxsize=kept)(partial(_spectrum, edge_floor))

    def peaks(self, pair: Sequence[Pyramid]) -> list[Peak]:
        """Return the best shift under each trial, best first."""
        peaks = self._peaks(pair, self._trials)
        enough = NEAR_EQUAL * max(peak.height for peak in peaks)
        return sorted(peaks, key=lambda peak: -min(peak.height, enough))

    def rivals(self, pair: Sequence[Pyramid], peak: Peak) -> list[Peak]:
        """Return the peaks, half a turn from one, that are not much lower, as for an oval."""
        dims = pair[0].dims
        half_turns = [
            np.diag(signs) for signs in product((-1, 1), repeat=dims) if signs.count(-1) == 2
        ]
        others = self._peaks(pair, peak.pose[:-1, :-1] @ np.array(half_turns))
        return [other for other in others if other.height > RIVAL * peak.height]

    def _peaks(self, pair: Sequence[Pyramid], trials: Array) -> list[Peak]:
        """Return each trial's peak."""
        (first, second), peaks = pair, list[Peak]()
        zooms = (np.abs(np.linalg.det(trials)) ** (1 / first.dims)).round(6)
        for zoom in dict.fromkeys(zooms.tolist()):
            pixel, canvas = self._canvas(pair, zoom)
            fixed = self._spectrum(first, np.eye(first.dims).tobytes(), pixel, canvas)
            fixed, half = fixed.conj() * _high_pass(canvas), np.array(canvas) // 2
            linears, size = trials[zooms == zoom], ceil(LARGEST_CANVAS / prod(canvas) / 4)
            for batch in np.split(linears, range(size, len(linears), size)):
                cross = [
                    (fixed * self._spectrum(second, each.tobytes(), pixel, canvas)).sum(axis=0)
                    for each in batch
                ]
                scores = np.fft.irfftn(cross, canvas, range(-first.dims, 0)).reshape(len(batch), -1)
                heights = scores.max(axis=1)
                alone = np.count_nonzero(scores > RIVAL * heights[:, None], axis=1) <= 3**first.dims
                best = np.transpose(np.unravel_index(scores.argmax(axis=1), canvas))
                shifts = ((best + half) % canvas - half) * pixel - first.centre
                poses = map(affine, batch, second.centre + np.vecdot(batch, shifts[:, None]))
                peaks += map(Peak, poses, (heights * prod(canvas) ** 0.5).tolist(), alone.tolist())
        return peaks

    def _canvas(self, pair: Sequence[Pyramid], zoom: float) -> tuple[float, tuple[int, ...]]:
        """Return a pixel size and a shape that holds the larger image and half of the smaller."""
        dims = pair[0].dims
        poses = np.array([np.diag([factor] * dims + [1]) for factor in (1, zoom)])
        extents = np.array([np.abs(p.finest.to_space[:-1, :-1]) @ p.finest.shape for p in pair])
        extents[1] /= zoom
        span = extents.max(axis=0) + extents.min(axis=0) / 2
        affordable = (span.prod() / LARGEST_CANVAS) ** (1 / dims)
        wanted = max(pixel_for(pair, poses, self._size), affordable)
        pixel = 2 ** (round(4 * np.log2(wanted)) / 4)  # Rounded, so that pairs share their spectra.
        return pixel, tuple(_quick_length(length) for length in span / pixel)


def _spectrum(
    edge_floor: float, pyramid: Pyramid, linear: bytes, pixel: float, canvas: tuple[int, ...]
) -> Array:
    """Return the spectra of an image's orientations, under a linear map about its centre."""
    pose = affine(np.frombuffer(linear).reshape(len(canvas), -1), pyramid.centre)
    level, points = pyramid.level(pixel / 1.2, pose), _canvas_points(canvas) * pixel
    inside = np.flatnonzero(level.covers(pose, points))
    gradients = level.sample(pose, points.take(inside, axis=1))[1]
    channels = orientations(normals(gradients, edge_floor))
    channels -= channels.sum(axis=1, keepdims=True) / max(len(inside), 1)
    field = np.zeros((len(channels), points.shape[1]), np.float32)
    field[:, inside] = channels / (np.linalg.norm(channels) + 1e-12)
    return np.fft.rfftn(field.reshape(-1, *canvas), axes=range(1, len(canvas) + 1))


def squared_frequencies(shape: tuple[int, ...]) -> Array:
    """Return the squared length, in cycles per pixel, of each frequency of a real FFT."""
    axes = np.ix_(*map(np.fft.fftfreq, shape[:-1]), np.fft.rfftfreq(shape[-1]))
    return np.asarray(sum(frequency**2 for frequency in axes), np.float32)


@lru_cache(maxsize=4)
def _high_pass(canvas: tuple[int, ...]) -> Array:
    """Return the filter that sharpens peaks, by leaving out directions that whole regions share."""
    return np.asarray(1 - np.exp(-2 * (np.pi * WHITENING) ** 2 * squared_frequencies(canvas)))


def _quick_length(least: float) -> int:
    """Return the next length whose FFT is quick."""
    return min(odd << max(int(np.ceil(np.log2(least / odd))), 0) for odd in (1, 3, 5, 7, 9, 15))


@lru_cache(maxsize=4)
def _canvas_points(canvas: tuple[int, ...]) -> Array:
    return np.asarray(np.indices(canvas).reshape(len(canvas), -1) - np.array([canvas]).T // 2)
