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

    Registration makes the cloud tight, so the lower row should be the narrower one.
    """
    columns = len(names) - 1
    figure = Figure(figsize=(0.6 + 3 * columns, 6), layout="constrained")
    axes = figure.subplots(2, columns, sharex=True, sharey="col", squeeze=False)
    for row, title, cloud in zip(axes, ("before", "after"), (before, after), strict=True):
        for image, panel in enumerate(row, 1):
            _draw(panel, cloud, [0, image])
            panel.set_title(title)
            panel.set_ylabel(names[image], parse_math=False)
    for panel in axes[-1]:
        panel.set_xlabel(names[0], parse_math=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A letter that the font lacks becomes a box.
        figure.savefig(file, format="png")


def _draw(panel: Axes, cloud: JointIntensities, pair: list[int]) -> None:
    panel.plot(
        *cloud.samples[pair], ".", color="0.2", markersize=1.5, markeredgewidth=0, alpha=0.25
    )
    angles = np.linspace(0, 2 * np.pi, 100)
    circle = DEVIATIONS * np.array([np.cos(angles), np.sin(angles)])
    for mean, covariance in zip(cloud.means, cloud.covariances, strict=True):
        outline = np.linalg.cholesky(covariance[np.ix_(pair, pair)]) @ circle + mean[pair, None]
        panel.plot(*outline, color="tab:red", linewidth=1)
