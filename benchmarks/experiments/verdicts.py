"""How often `register` is right about its own results, on trials that are made to fail too."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from benchmarks import datasets
from benchmarks.experiments.ensembles import noisy
from benchmarks.tables import markdown
from sample_data import scenes
from smmseg import Image, Transform, register
from smmseg.image import Array

TRIALS, MARGIN, FAILURE = 6, (60, 60), 3
SLIGHT, DRIFT = scenes.Motion("rigid", degrees=5, shift=5), scenes.Motion("translation", 0, 4)
NOWHERE = np.array([[1, 0, 1e4], [0, 1, 0], [0, 0, 1]])  # The truth for an image that has none.


class Trial(NamedTuple):
    """Images, and where the first one's pixels are in each: a matrix, or (2, *grid) points."""

    images: Sequence[Array | Image]
    truths: Sequence[Array]
    model: str = "auto"


def moved(
    rng: Generator,
    bands: Sequence[Array],
    motion: scenes.Motion = SLIGHT,
    noise: float = 0.1,
    model: str = "auto",
) -> Trial:
    """Displace some aligned pictures, and add noise of a share of their spread."""
    pictures, truths = scenes.displaced(rng, bands, motion, MARGIN)
    return Trial(noisy(rng, pictures, noise), truths, model)


def spoiled(rng: Generator, bands: Sequence[Array], mirror: bool) -> Trial:
    """Replace the last image by its mirror image, or by cloud."""
    (*images, last), (*truths, _), _ = moved(rng, bands)
    stranger = last.values[0, ::-1] if mirror else scenes.smooth_noise(rng, last.geometry.shape, 3)
    return Trial([*images, stranger], [*truths, NOWHERE])


def warped(
    rng: Generator, bands: Sequence[Array], maps: Sequence[Callable[[Array], Array]]
) -> Trial:
    """Make the reference from the first band, and move the others by maps of (2, ...) points."""
    grid = np.subtract(bands[0].shape, np.multiply(2, MARGIN))
    points = np.indices(grid, float)[::-1]
    images, truths = [], []
    for band, source in zip(bands, [lambda p: p, *maps], strict=False):
        images.append(
            ndimage.map_coordinates(band, source(points)[::-1] + MARGIN[0], mode="mirror")
        )
        truth = points.copy()
        for _ in range(30):
            truth += points - source(truth)
        truths.append(truth)
    return Trial(noisy(rng, images, 0.05), truths)


def focus_stack(rng: Generator, bands: Sequence[Array]) -> Trial:
    """Each frame is larger than the last, and differently blurred."""
    frames = [ndimage.gaussian_filter(bands[1], abs(frame - 1)) for frame in range(4)]
    zooms = rng.uniform(1.01, 1.03) ** np.arange(1, 4)
    return warped(rng, frames, [lambda p, zoom=zoom: (p - 115) / zoom + 115 for zoom in zooms])


def lenses(rng: Generator, bands: Sequence[Array]) -> Trial:
    """Each band is seen in a slightly different perspective."""
    spread = np.array([[0.02, 0.02, 5], [0.02, 0.02, 5], [2e-4, 2e-4, 0]])
    return warped(rng, bands, [Transform(rng.normal(np.eye(3), spread)).map for _ in bands[1:]])


def bends(rng: Generator, bands: Sequence[Array]) -> Trial:
    """Each band is bent, by 1 to 15 pixels."""

    def bend(size: float, phase: float, points: Array) -> Array:
        return points + size * np.sin(points[::-1] / 35 + phase)

    return warped(
        rng, bands, [partial(bend, 15 ** rng.random(), rng.uniform(0, 6)) for _ in bands[1:3]]
    )


def drawn(rng: Generator, bands: Sequence[Array], kind: str) -> Trial:
    """Drift a grid of dots or a disc."""
    (y, x), period = np.indices(bands[0].shape), rng.uniform(14, 30)
    dots = np.exp(-(np.hypot(x % period - period / 2, y % period - period / 2) ** 2) / 18)
    disc = np.tanh(20 - np.hypot(x - 175, y - 175) / 3)
    return moved(rng, [dots if kind == "dots" else disc] * 3, DRIFT, noise=0.2)


def stars(rng: Generator, bands: Sequence[Array]) -> Trial:
    """Drift stars of one pixel."""
    sky = (rng.random((256, 256)) < 0.002) * rng.uniform(100, 500, (256, 256))
    shifts = [(0, 0), *rng.integers(-5, 6, (2, 2))]
    frames = [rng.normal(np.roll(sky, by, (1, 0))) for by in shifts]
    return Trial(frames, [np.array([[1, 0, u], [0, 1, v], [0, 0, 1]]) for u, v in shifts])


def movie(rng: Generator, bands: Sequence[Array], photons: float) -> Trial:
    """Count so many photons in an average pixel of 20 frames."""
    light = (bands[1] - bands[1].min()) ** 2
    frames, truths = scenes.displaced(rng, [light * photons / light.mean()] * 20, DRIFT, MARGIN)
    return Trial([rng.poisson(frame.clip(0)) for frame in frames], truths)


def coarse(rng: Generator, bands: Sequence[Array]) -> Trial:
    """Give another band a third of the resolution, without saying so."""
    (first, second), (_, truth) = scenes.displaced(rng, [bands[1], bands[-1]], SLIGHT, (25, 25))
    thirds = np.array([[1, 0, -1], [0, 1, -1], [0, 0, 3]]) / 3
    return Trial(
        [first, ndimage.uniform_filter(second, 3)[1::3, 1::3]], [np.eye(3), thirds @ truth]
    )


def head(rng: Generator, bands: Sequence[Array], degrees: float) -> Trial:
    """Make an MR and a padded CT of an oval head, whose tissue is the scene."""
    y, x = np.indices(bands[0].shape) - 175
    first, second = ((band - band.mean()) / band.std() for band in (bands[1], bands[2]))
    depth = np.hypot(x / 75, y / 95) + 0.01 * scenes.smooth_noise(rng, x.shape, 15)
    layers = [depth < 0.8, depth < 0.9, depth < 1]
    mr = np.select(layers, [400 + 60 * first, 50, 700])
    ct = np.select(layers, [30 - 20 * second, 1200, 0], -1000)
    slices = [rng.normal(ndimage.gaussian_filter(each, 0.7), 5) for each in (mr, ct)]
    (mr, ct), truths = scenes.displaced(rng, slices, scenes.Motion("rigid", degrees, 10), MARGIN)
    ct[np.hypot(*np.indices(ct.shape) - 115) > 112] = rng.choice([-2048, -3024])
    return Trial([mr, ct], truths)


KINDS: dict[str, Callable[[Generator, Sequence[Array]], Trial]] = {
    "±30°, ±25 pixels": partial(moved, motion=scenes.Motion("rigid", degrees=30, shift=25)),
    "Noise as strong as the scene": partial(moved, noise=1),
    "One image mirrored": partial(spoiled, mirror=True),
    "One image all cloud": partial(spoiled, mirror=False),
    "Affine motion, `--model rigid`": partial(moved, motion=scenes.SATELLITE, model="rigid"),
    "Focus stack": focus_stack,
    "A lens for each band": lenses,
    "Bends of 1 to 15 pixels": bends,
    "Grid of dots": partial(drawn, kind="dots"),
    "Disc": partial(drawn, kind="disc"),
    "Stars of one pixel": stars,
    "Movie, 0.3 photons a pixel": partial(movie, photons=0.3),
    "A third of the resolution": coarse,
    "MR and padded CT, ±10°": partial(head, degrees=10),
    "MR and padded CT, any angle": partial(head, degrees=180),
}


def verdicts(folder: Path) -> str:
    """Verdicts by default, on four generated bands and on four of Landsat 7 if it is there."""
    ensembles = [scenes.terrain(np.random.default_rng(0), (350, 350), 4), datasets.landsat()[1:5]]
    rows = []
    for seed, (name, kind) in enumerate(KINDS.items()):
        rng = np.random.default_rng(seed)
        trials = (kind(rng, bands) for bands in filter(None, ensembles) for _ in range(TRIALS))
        failed, trusted = np.transpose([found for trial in trials for found in _judged(trial)])
        counts = ~failed, ~failed & ~trusted, failed, failed & trusted
        rows.append([name, *(int(each.sum()) for each in counts)])
    rows.append(["All", *map(sum, list(zip(*rows, strict=True))[1:])])
    return markdown(["Trials", "Good", "of those, flagged", "Failed", "of those, `ok`"], rows)


def _judged(trial: Trial) -> list[tuple[bool, bool]]:
    """Return, for each image but the first, whether it failed and whether smmseg vouched for it."""
    result, first = register(trial.images, model=trial.model), trial.images[0]
    points = np.indices(first.geometry.shape if isinstance(first, Image) else first.shape)[::-1]
    found = []
    for truth, transform, verdict in zip(
        trial.truths, result.transforms, result.verdicts, strict=True
    ):
        there = truth if truth.ndim == 3 else Transform(truth).map(points)
        err = np.linalg.norm(transform.inverse().map(there) - points, axis=0).mean()
        found.append((bool(err > FAILURE), verdict.ok and result.verdicts[0].ok))
    return found[1:]
