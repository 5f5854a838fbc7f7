"""Section 5.1 of the segmentation paper: five Gaussian clusters with outliers."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_t

from benchmarks.experiments.methods import segmenters
from benchmarks.tables import markdown
from smmseg import Image, Segmentation, segment
from smmseg.image import Array

MEANS = np.array(
    [[5.1291, 7.0924], [4.6048, 1.1597], [3.5040, 0.7808], [0.9505, 3.6925], [4.3367, 0.3363]]
)
SIDE, OUTLIERS, TRIALS = 50, 150, 10


def clusters(folder: Path) -> str:
    """Five clusters with outliers: the share mislabelled, and the distance of the fitted means."""
    methods = segmenters(classes=5)
    methods["literal"] = methods["literal"].updated({"beta": 6})
    rows = []
    for layout in ("bands", "shuffled"):
        draws = [_draw(np.random.default_rng(seed), layout) for seed in range(TRIALS)]
        results = {
            name: [segment(image, settings) for image, _ in draws]
            for name, settings in methods.items()
        }
        for name, fits in results.items():
            errors = [_errors(fit, truth) for fit, (_, truth) in zip(fits, draws, strict=True)]
            rows.append([layout, name, *np.mean(errors, axis=0)])
        if layout == "bands":
            _plot(folder / "clusters.png", draws[0][0], {n: f[0] for n, f in results.items()})
    return markdown(["Layout", "Method", "Mislabelled", "Error of the means"], rows, ".3f")


def _draw(rng: np.random.Generator, layout: str) -> tuple[Image, Array]:
    """Return the points on a square grid, and their clusters, with -1 for the outliers."""
    truth = np.repeat(np.arange(5), SIDE**2 // 5)
    if layout == "shuffled":
        rng.shuffle(truth)
    points = MEANS[truth] + rng.normal(0, 1.5**0.5, (len(truth), 2))
    outliers = rng.choice(len(truth), OUTLIERS, replace=False)
    points[outliers], truth[outliers] = rng.uniform(-0.4, 1.4, (OUTLIERS, 2)), -1
    return Image.from_array(points.reshape(SIDE, SIDE, 2), channel_axis=-1), truth


def _errors(result: Segmentation, truth: Array) -> tuple[float, float]:
    distances = cdist([summary.mean for summary in result.classes], MEANS)
    classes, matched = linear_sum_assignment(distances)
    wrong = matched[result.labels.ravel() - 1] != truth
    return wrong[truth >= 0].mean(), distances[classes, matched].mean()


def _plot(path: Path, image: Image, results: dict[str, Segmentation]) -> None:
    figure = Figure(figsize=(2.6 * len(results), 3.3), layout="constrained")
    plane = np.mgrid[-4:10:150j, -4:12:150j]
    panels = figure.subplots(1, len(results), sharey=True)
    for panel, (name, result) in zip(panels, results.items(), strict=True):
        panel.scatter(*image.values.reshape(2, -1), s=2, c="0.7", linewidths=0)
        for part in result.classes:
            density = multivariate_t(part.mean, part.scale, part.degrees_of_freedom or np.inf)
            heights = density.pdf(np.moveaxis(plane, 0, -1)) / density.pdf(part.mean)
            panel.contour(*plane, heights, [0.2, 0.7], colors=f"C{part.label - 1}", linewidths=1)
        panel.plot(*MEANS.T, "k+")
        panel.set(title=name, aspect="equal")
    figure.savefig(path, dpi=80)
