"""The registration paper's three experiments, and one on generated bands."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.experiments.methods import registrars
from benchmarks.tables import markdown
from sample_data import scenes
from smmseg import Image, Registration, Transform, register
from smmseg.image import Array
from smmseg.metrics.displacement import displacement
from smmseg.registration import joint_intensities
from smmseg.report.scatter import save_scatter_plot

FACE = scenes.Motion("rigid", degrees=10, shift=10)
ROAD = scenes.Motion("rigid", degrees=1, shift=5)
LIGHTS = "+000", "-070", "-025", "+025", "+070"


class Outcome(NamedTuple):
    """One moved image: its err, whether that is a failure, and whether smmseg vouched for it."""

    err: float
    failed: bool
    trusted: bool


def outcomes(result: Registration, truths: Sequence[Array], reference: Image) -> list[Outcome]:
    """Score every image but the first. None is vouched for if the reference is flagged."""
    pairs = zip(result.transforms, truths, strict=True)
    errors = (displacement(found.matrix, true, reference.geometry) for found, true in pairs)
    return [
        Outcome(error.err, error.failed, verdict.ok and result.verdicts[0].ok)
        for error, verdict in zip(errors, result.verdicts, strict=True)
    ][1:]


def noisy(rng: np.random.Generator, pictures: Sequence[Array], share: float) -> list[Image]:
    """Add noise of a share of each picture's standard deviation."""
    return [Image.from_array(rng.normal(each, share * each.std())) for each in pictures]


def terrain(folder: Path) -> str | None:
    """Four generated bands, 10 affine trials: err in pixels."""
    bands = scenes.terrain(np.random.default_rng(0), (260, 260), bands=4)
    return _trials(folder / "terrain.png", bands, scenes.SATELLITE, (36, 36), 10, noise=0.1)


def satellite(folder: Path) -> str | None:
    """Six Landsat 7 bands, 30 affine trials: err in pixels."""
    return _trials(folder / "satellite.png", datasets.landsat(), scenes.SATELLITE, (40, 54), 30)


def faces(folder: Path) -> str | None:
    """One Yale B face under five lights, 10 rigid trials: err in pixels."""
    lit = [face for a in LIGHTS for face in datasets.grey(f"ensembles/yaleB01/*A{a}E+00.pgm")]
    return _trials(folder / "faces.png", lit, FACE, (20, 22), 10)


def road(folder: Path) -> str | None:
    """Four noisy copies of a road scene, 10 rigid trials: err in pixels."""
    frames = datasets.grey("ensembles/road/*_vis.jpg")[:1] * 4
    return _trials(folder / "road.png", frames, ROAD, (10, 10), 10, noise=0.3)


def _trials(
    plot: Path,
    aligned: Sequence[Array],
    motion: scenes.Motion,
    margin: tuple[int, int],
    trials: int,
    noise: float = 0,
) -> str | None:
    """Register displaced copies with each method."""
    if not aligned:
        return None
    rng, methods = np.random.default_rng(0), registrars(motion.model)
    found = {name: [] for name in methods}
    for trial in range(trials):
        moved, truths = scenes.displaced(rng, aligned, motion, margin)
        images = noisy(rng, moved, noise)
        for name, settings in methods.items():
            result = register(images, settings)
            found[name] += outcomes(result, truths, images[0])
            if name == "literal" and not trial:
                states = [Transform.identity(2)] * len(images), result.transforms
                before, after = (joint_intensities(images, state, settings) for state in states)
                with plot.open("wb") as file:
                    save_scatter_plot(
                        file, before, after, [f"image {i + 1}" for i in range(len(images))]
                    )
    rows = []
    for name, values in found.items():
        errs, failed, trusted = np.transpose(values)
        misjudged = failed == trusted
        rows.append(
            [name, errs.mean(), np.median(errs), f"{failed.mean():.0%}", f"{misjudged.mean():.0%}"]
        )
    return markdown(["Method", "Mean", "Median", "Failed", "Wrong verdicts"], rows, ".3f")
