"""What real instruments give: blur, shading and uneven noise."""

from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_multiotsu

from benchmarks import datasets
from benchmarks.tables import markdown
from sample_data import scenes
from smmseg import evaluate, io, segment
from smmseg.image import Array
from smmseg.report.overlay import overlay


def otsu(grey: Array, inside: Array, classes: int) -> Array:
    """Return labels from 1 by Otsu's thresholds."""
    return np.digitize(grey, threshold_multiotsu(grey[inside], classes), right=True) + 1


def specimens(folder: Path) -> str | None:
    """Real images with people's labels: mean Dice with K given, and how often K is chosen right."""
    rows = []
    for kind in datasets.find("specimens/*/"):
        dice, counted = [], []
        for path in sorted(kind.glob("*_seg.png")):
            image = io.read_image(next(kind.glob(path.name.replace("_seg.png", ".*"))))
            truth = io.read_labels(path).values[0]
            classes = int(truth.max())
            ours, literal = (
                segment(image, mask=truth, classes=classes, adapt=a).labels for a in (True, False)
            )
            found = otsu(image.gray().values[0], truth > 0, classes), literal, ours
            dice.append(
                [evaluate(each, truth, mask="truth", pairing="equal").mean_dice for each in found]
            )
            counted.append(segment(image, mask=truth).settings.classes == classes)
            io.write_image(folder / f"{kind.name}_{path.stem}.png", overlay(image, ours))
        rows.append([kind.name, *np.mean(dice, axis=0), f"{sum(counted)} of {len(counted)}"])
    return (
        markdown(["Kind", "Otsu", "`--no-adapt`", "default", "K right"], rows, ".3f")
        if rows
        else None
    )


def optics(folder: Path) -> str:
    """Generated blobs of three classes behind a lens: percent of pixels wrong."""
    rng, rows = np.random.default_rng(0), []
    for blur, noise, vignetting in (0.7, 15, 0), (1, 10, 0), (1.5, 5, 0), (1, 25, 0), (1, 10, 0.4):
        truth = scenes.blobs(rng, (320, 320), 3, grain=6)
        light = 1 - vignetting * np.square(np.mgrid[-1:1:320j, -1:1:320j]).mean(axis=0)
        image = rng.normal(ndimage.gaussian_filter(50.0 * truth, blur) * light, noise)
        found = [otsu(ndimage.gaussian_filter(image, 1), truth > 0, 3)]
        found += [segment(image, classes=3, adapt=adapt).labels for adapt in (False, True)]
        rows.append(
            [str(blur), noise, f"{vignetting:.0%}", *(100 * np.mean(f != truth) for f in found)]
        )
    header = "Blur (px)", "Noise σ", "Vignetting", "Smooth + Otsu", "`--no-adapt`", "default"
    return markdown(header, rows, ".1f")
