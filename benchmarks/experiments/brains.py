"""IBSR scans: section 5.3 of the segmentation paper, and whole volumes."""

from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.experiments.methods import segmenters
from benchmarks.tables import markdown
from smmseg import (
    Image,
    SegmentSettings,
    atlas_priors,
    evaluate,
    io,
    load_config,
    register,
    resample,
    segment,
)
from smmseg.image import Array
from smmseg.report.overlay import overlay


def slices(folder: Path) -> str | None:
    """Four coronal slices of IBSR_07: PR index within the labelled brain."""
    pairs = [pair for pair in datasets.scans() if pair[0].parent.name == "IBSR_07"]
    if not pairs:
        return None
    scan, truth = io.read_image(pairs[0][0]).values[0], io.read_labels(pairs[0][1]).values[0]
    occupied, rows = np.flatnonzero(truth.any(axis=(0, 2))), []
    for index in np.percentile(occupied, [20, 40, 60, 80]).astype(int):
        image, true = Image.from_array(np.rot90(scan[:, index])), np.rot90(truth[:, index])
        rows.append([index])
        for method, settings in segmenters(classes=3).items():
            labels = segment(image, settings, mask=true).labels
            io.write_image(folder / f"slice_{index}_{method}.png", overlay(image, labels))
            rows[-1].append(evaluate(labels, true, mask="truth").pri)
    return markdown(["Slice", *segmenters()], rows, ".3f")


def tissues(folder: Path) -> str | None:
    """Whole IBSR scans: mean Dice within the labelled brain. Each atlas omits its subject."""
    pairs = datasets.scans()
    if len(pairs) < 2:
        return None
    scans, truths = [io.read_image(s) for s, _ in pairs], [io.read_labels(t) for _, t in pairs]
    brain, dice = load_config("brain").segment, {}
    moves = {
        m: register(scans, model=m, reference="mean").transforms for m in ("affine", "deformable")
    }

    def atlas(model: str, subject: int) -> Array:
        back, grid = moves[model][subject].inverse(), scans[subject].geometry
        others = set(range(len(scans))) - {subject}
        return atlas_priors(
            [resample(truths[o], moves[model][o] @ back, grid, labels=True) for o in others]
        )

    for subject, (scan, truth) in enumerate(zip(scans, truths, strict=True)):
        for name, settings, priors in (
            ("`-k 3`", SegmentSettings(classes=3), None),
            ("`--config brain --no-shading`", brain.updated({"shading": False}), None),
            ("`--config brain`", brain, None),
            ("With affine atlases", brain, atlas("affine", subject)),
            (
                "With deformable atlases, `--prior-weight 3`",
                brain.updated({"prior_weight": 3}),
                atlas("deformable", subject),
            ),
        ):
            labels = segment(scan, settings, mask=truth.values[0], priors=priors).labels
            scores = evaluate(labels, truth.values[0], mask="truth", pairing="equal")
            dice.setdefault(name, []).append([scores.dice[label] for label in (1, 2, 3)])
    rows = [[name, *np.mean(values, axis=0)] for name, values in dice.items()]
    return markdown(["Options", "CSF", "Grey matter", "White matter"], rows, ".3f")
