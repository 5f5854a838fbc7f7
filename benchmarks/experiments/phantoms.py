"""Generated pictures with known labels: noise, and the choice of K."""

from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.experiments.methods import segmenters
from benchmarks.tables import markdown
from sample_data import scenes
from smmseg import segment
from smmseg.image import Array


def noise(folder: Path) -> str:
    """Four classes 50 grey levels apart: percent of pixels wrong."""
    rng, rows = np.random.default_rng(0), []
    for grain, (sigma, impulses) in product((12, 3), [(12, 0), (25, 0), (50, 0), (15, 0.1)]):
        image, truth = _phantom(rng, 4, grain, sigma, impulses)
        results = (segment(image, settings) for settings in segmenters(classes=4).values())
        wrong = [100 * np.mean(result.labels != truth) for result in results]
        rows.append([grain, sigma, f"{impulses:.0%}", *wrong])
    return markdown(["Grain (px)", "Noise σ", "Impulses", *segmenters()], rows, ".2f")


def class_count(folder: Path) -> str:
    """How often `-k auto` finds a true K of 2 to 6, with classes 50 grey levels apart."""
    rng, rows = np.random.default_rng(0), []
    for sigma, impulses in [(10, 0), (20, 0), (30, 0), (15, 0.05)]:
        cases = list(product(range(2, 7), (3, 5, 8, 12, 16)))
        chosen = [
            segment(_phantom(rng, *case, sigma, impulses)[0]).settings.classes for case in cases
        ]
        right = sum(found == true for found, (true, _) in zip(chosen, cases, strict=True))
        rows.append([sigma, f"{impulses:.0%}", f"{right} of {len(cases)}"])
    return markdown(["Noise σ", "Impulses", "Right"], rows)


def _phantom(
    rng: np.random.Generator, classes: int, grain: float, sigma: float, impulses: float
) -> tuple[Array, Array]:
    truth = scenes.blobs(rng, (256, 256), classes, grain)
    spikes = rng.choice([0, 50 * classes + 50], truth.shape)
    return np.where(
        rng.random(truth.shape) < impulses, spikes, rng.normal(50.0 * truth, sigma)
    ), truth
