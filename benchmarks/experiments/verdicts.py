"""How often `register` is right about its own results, on trials that are made to fail too."""

from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks import datasets
from benchmarks.experiments.ensembles import Outcome, noisy, outcomes
from benchmarks.tables import markdown
from sample_data import scenes
from smmseg import RegisterSettings, register
from smmseg.image import Array

TRIALS, MARGIN = 10, (70, 70)
SLIGHT = scenes.Motion("rigid", degrees=5, shift=5)
NOWHERE = np.array([[1, 0, 1e4], [0, 1, 0], [0, 0, 1]])  # The truth for an image that has none.

Spoiler = Callable[[Generator, Array], Array]


def _mirrored(rng: Generator, picture: Array) -> Array:
    return picture[::-1]


def _clouded(rng: Generator, picture: Array) -> Array:
    return scenes.smooth_noise(rng, picture.shape, grain=3)


KINDS: dict[str, tuple[scenes.Motion, float, Spoiler | None]] = {
    "±30°, ±25 pixels": (scenes.Motion("rigid", degrees=30, shift=25), 0.1, None),
    "Noise as strong as the scene": (SLIGHT, 1, None),
    "One image mirrored": (SLIGHT, 0.1, _mirrored),
    "One image all cloud": (SLIGHT, 0.1, _clouded),
    "Affine motion, rigid model": (scenes.SATELLITE, 0.1, None),
}


def verdicts(folder: Path) -> str:
    """Verdicts with the rigid model, on generated bands and on Landsat 7 if it is there."""
    rng = np.random.default_rng(0)
    ensembles = [scenes.terrain(rng, (350, 350), bands=4), datasets.landsat()]
    rows = []
    for name, kind in KINDS.items():
        trials = product(filter(None, ensembles), range(TRIALS))
        found = [outcome for aligned, _ in trials for outcome in _trial(rng, aligned, *kind)]
        good, bad = ([o.trusted for o in found if o.failed == side] for side in (False, True))
        rows.append([name, len(good), good.count(False), len(bad), bad.count(True)])
    return markdown(["Trials", "Good", "of those, flagged", "Failed", "of those, `ok`"], rows)


def _trial(
    rng: Generator,
    aligned: Sequence[Array],
    motion: scenes.Motion,
    noise: float,
    spoil: Spoiler | None,
) -> list[Outcome]:
    moved, truths = scenes.displaced(rng, aligned, motion, MARGIN)
    if spoil:
        moved[-1], truths[-1] = spoil(rng, moved[-1]), NOWHERE
    images = noisy(rng, moved, noise)
    return outcomes(register(images, RegisterSettings(model="rigid")), truths, images[0])
