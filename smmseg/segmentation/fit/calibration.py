"""EM on scattered points, for what varies slowly: the bias field and the pure tissues' means."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.mixture import Components, Mixture, Model, Pixels, expect, maximise
from smmseg.mixture.priors import PRIOR_FLOOR
from smmseg.segmentation.fit.bias import BiasField
from smmseg.segmentation.fit.partial_volumes import PartialVolumes
from smmseg.segmentation.prepare.noise import ALIKE_SIGMAS
from smmseg.segmentation.prepare.observations import Observations
from smmseg.segmentation.prepare.sampling import Positions, take
from smmseg.segmentation.result import Bias
from smmseg.settings import SegmentSettings

ITERATIONS = 120
KNOTS = 4  # Along each axis.


@dataclass(frozen=True, eq=False)
class RegionalProportions:
    """Class proportions that vary linearly between the knots of a coarse grid.

    With one set of proportions, a bias field would darken any part that holds more of a dark
    class than the rest does.

    Attributes:
        weights: Shape (knots, N): the share of each knot in each point.
    """

    weights: Array

    @classmethod
    def at(cls, positions: Positions, grid: tuple[int, ...]) -> Self:
        """Spread knots over a grid, for points at the positions."""
        tents = (
            (1 - np.abs(np.linspace(0, KNOTS - 1, size)[at] - np.arange(KNOTS)[:, None])).clip(0)
            for at, size in zip(positions, grid, strict=True)
        )
        weights = reduce(lambda a, b: (a[:, None] * b).reshape(-1, b.shape[1]), tents)
        return cls(weights.astype(np.float32))

    def update(self, posteriors: Array, priors: Array, pixels: Pixels) -> Array:
        """Return (K, N) priors. Each knot counts the overall proportions as one more point."""
        counts = posteriors @ self.weights.T + posteriors.mean(axis=1, keepdims=True)
        return np.asarray((counts / counts.sum(axis=0) + PRIOR_FLOOR) @ self.weights)


def calibrated(
    observed: Observations, components: Components, settings: SegmentSettings
) -> tuple[Pixels, Components, Array | None, Bias | None]:
    """Fit a mixture without neighbours, with a step on the bias field in each iteration.

    Returns:
        The pixels without their bias, the components to go on with, any fixed factors on
        their priors, and the bias field.
    """
    pixels = observed.pixels
    if not (settings.bias_degree or settings.partial_volumes):
        return pixels, components, None, None
    positions = _without_outliers(observed)
    points = take(pixels.values, positions)
    bias = mixes = None
    if settings.bias_degree:
        degree, radial = settings.bias_degree, settings.radial_bias
        # A scan that was shifted below 0, as by z-scoring, has its darkest tissue for a zero.
        zero = observed.scaling.standardised(np.zeros((len(points), 1)))
        zero = np.minimum(zero, np.sort(points)[:, [points.shape[1] // 200]])
        bias = BiasField.flat(pixels.grid, positions, zero, degree, radial)
    gaussians = replace(components, degrees_of_freedom=None)
    mixture = Mixture.uniform(gaussians, axes=1)
    if settings.partial_volumes:
        mixes = PartialVolumes.among(components)
        mixture = mixes.start(gaussians, points)
    proportions = RegionalProportions.at(positions, pixels.grid)
    model = Model(proportions, scale_floor=observed.noise.scale_floor)

    current = Pixels(points)
    for _ in range(ITERATIONS):
        expectation = expect(current, mixture, model)
        if bias:
            bias = bias.improved(current.values, mixture.components, expectation.posteriors)
        mixture = maximise(current, mixture, expectation, model)
        if mixes:
            mixture = mixes.tied(mixture, expectation.posteriors.sum(axis=1, dtype=float))
        if bias:
            current = Pixels(bias.removed(points, bias.at_positions()))

    gaussians, odds, found = mixture.components, None, None
    if mixes:
        gaussians, odds = mixes.pure(mixture)
        odds = odds if pixels.atlas is None else None
    if bias:
        found = Bias(
            bias.on_grid(), bias.zero[:, 0] * observed.scaling.spread + observed.scaling.offset
        )
        pixels = replace(pixels, values=bias.removed(pixels.values, found.field))
    return pixels, replace(gaussians, degrees_of_freedom=components.degrees_of_freedom), odds, found


def _without_outliers(observed: Observations) -> Positions:
    """Drop dropouts and spikes: values clipped at either end, or beyond any denoised one."""
    values = take(observed.pixels.values, observed.positions).T
    smooth, margin = (
        observed.noise.removed(observed.pixels, observed.positions).T,
        ALIKE_SIGMAS * observed.noise.sigma,
    )
    low = np.maximum(values.min(axis=0), smooth.min(axis=0) - margin)
    high = np.minimum(values.max(axis=0), smooth.max(axis=0) + margin)
    inside = ((values > low) & (values < high)).all(axis=1)
    return (
        tuple(at[inside] for at in observed.positions)
        if inside.mean() > 0.8
        else observed.positions
    )
