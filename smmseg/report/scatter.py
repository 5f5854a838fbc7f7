"""The joint intensity scatter plot, before and after registration."""

import warnings
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from smmseg.registration import JointIntensities

MOST_IMAGES = 6  # Beside the reference.
DEVIATIONS = 2  # The radius of a component's ellipse.


def save_scatter_plot(
    file: BinaryIO, before: JointIntensities, after: JointIntensities, names: Sequence[str]
) -> None:
    """Plot each image's values against the first image's, with the fitted components.

    Registration makes the cloud tight, so it should be narrower after than before.
    """
    others = len(names) - 1
    inches = 5 if others == 1 else 3.5
    figure = Figure(figsize=(2 * inches, others * inches), layout="constrained")
    axes = figure.subplots(others, 2, squeeze=False)
    for image, row in enumerate(axes, 1):
        for panel, title, cloud in zip(row, ("before", "after"), (before, after), strict=True):
            _draw(panel, cloud, [0, image])
            panel.set_title(title)
            panel.set_xlabel(names[0], parse_math=False)
            panel.set_ylabel(names[image], parse_math=False)
            panel.set_xlim(_span(before, after, 0))
            panel.set_ylim(_span(before, after, image))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A letter that the font lacks becomes a box.
        figure.savefig(file, format="png")


def _span(before: JointIntensities, after: JointIntensities, image: int) -> tuple[float, float]:
    """Return axis limits for one image's values, which a few outliers do not stretch."""
    values = np.concatenate([before.samples[image], after.samples[image]])
    low, high = np.quantile(values, (0.005, 0.995)) if values.size else (0, 1)
    margin = (high - low) / 20 or 1
    return low - margin, high + margin


def _draw(panel: Axes, cloud: JointIntensities, pair: list[int]) -> None:
    panel.plot(*cloud.samples[pair], ".", color="black", markersize=4, markeredgewidth=0, alpha=0.3)
    angles = np.linspace(0, 2 * np.pi, 100)
    circle = DEVIATIONS * np.array([np.cos(angles), np.sin(angles)])
    for mean, covariance in zip(cloud.means, cloud.covariances, strict=True):
        outline = np.linalg.cholesky(covariance[np.ix_(pair, pair)]) @ circle + mean[pair, None]
        panel.plot(*outline, color="tab:red", linewidth=1)
