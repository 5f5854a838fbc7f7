"""Berkeley photos: section 5.2 of the segmentation paper, and a whole split."""

from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.experiments.methods import segmenters
from benchmarks.tables import markdown
from smmseg import evaluate, io, load_config, segment
from smmseg.image import Array
from smmseg.metrics import pooled
from smmseg.report.overlay import overlay

PUBLISHED = {  # K, and the PR index of GMM, SMM, ACAP and the proposed method.
    "135069": (2, 0.9733, 0.9732, 0.9760, 0.9860),
    "238011": (3, 0.8170, 0.8199, 0.8264, 0.8361),
    "106025": (3, 0.8114, 0.8357, 0.8379, 0.8597),
    "55067": (4, 0.8778, 0.8820, 0.8854, 0.8943),
}


def photos(folder: Path) -> str | None:
    """The paper's four photos in grey: PR index, with the published value in brackets."""
    scores = {}
    for name, (classes, *_) in PUBLISHED.items():
        for path, annotations in datasets.photos(f"train/{name}"):
            image, truths, scores[name] = io.read_image(path), _truths(annotations), []
            for method, settings in segmenters(classes=classes, gray=True).items():
                labels = segment(image, settings).labels
                io.write_image(folder / f"photo_{name}_{method}.png", overlay(image, labels))
                scores[name].append(evaluate(labels, truths).pri)
    if not scores:
        return None
    ours, theirs = np.array([*scores.values()]), np.array([PUBLISHED[n][1:] for n in scores])
    rows = [
        [name, *(f"{a:.3f} ({b:.3f})" for a, b in zip(row[:-1], printed, strict=True)), row[-1]]
        for name, row, printed in zip(
            [*scores, "mean"], [*ours, ours.mean(0)], [*theirs, theirs.mean(0)], strict=True
        )
    ]
    return markdown(["Photo", *segmenters()], rows, ".3f")


def berkeley(folder: Path) -> str | None:
    """The `val` split with `--config berkeley`."""
    settings, scores = load_config("berkeley").segment, {"class map": [], "regions": []}
    for path, annotations in datasets.photos("val/*"):
        result, truths = segment(io.read_image(path), settings), _truths(annotations)
        scores["class map"].append(evaluate(result.class_map, truths))
        scores["regions"].append(evaluate(result.labels, truths))
    if not scores["regions"]:
        return None
    totals = {name: pooled(parts) for name, parts in scores.items()}
    rows = [[name, total.pri, total.vi, total.covering] for name, total in totals.items()]
    return markdown(["Labels", "PR index", "VI", "Covering"], rows, ".3f")


def _truths(path: Path) -> list[Array]:
    return [annotation.values[0] for annotation in io.read_annotations(path)]
