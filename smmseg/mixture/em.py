"""The E-step, the M-step and the loop over them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.mixture.components import Components, Moments, Residuals
from smmseg.mixture.pixels import Pixels
from smmseg.mixture.priors import MarkovField, Prior, Proportions
from smmseg.mixture.template import Template
from smmseg.tiling import Span

LOG_RATIO_FLOOR = -75  # A class this far below the best is out. Lower gives slow denormals.

Memo = dict[int, tuple[Array, Array]]  # `_densities`, by the first index of their slab.


@dataclass(frozen=True, eq=False)
class Model:
    """What stays fixed during a fit. Whether components are t or Gaussian is up to the start.

    Attributes:
        prior: The rule that updates π.
        template: How densities are pooled over neighbours, if they are.
        scale_floor: Added to the variance of each channel: one number, or shape (D,).
        freedom_range: The bounds on ν. Equal bounds fix it.
        frozen: Whether the components stay as they are, so that only the priors adapt.
        shrinkage: How far the components' scales are drawn to their pooled one, from 0 to 1.
    """

    prior: Prior = field(default_factory=Proportions)
    template: Template | None = None
    scale_floor: Array | float = 1e-6
    freedom_range: tuple[float, float] = (1.0, 200.0)
    frozen: bool = False
    shrinkage: float = 0


@dataclass(frozen=True, eq=False)
class Mixture:
    """What a fit updates: components Θ, and priors π that broadcast to (K, *grid)."""

    components: Components
    priors: Array

    @classmethod
    def uniform(cls, components: Components, axes: int) -> Self:
        """Return the components with equal priors, for a grid of so many axes."""
        classes = len(components)
        return cls(components, np.full((classes,) + (1,) * axes, 1 / classes, np.float32))


@dataclass(frozen=True, eq=False)
class Expectation:
    """The outcome of an E-step.

    Attributes:
        posteriors: Shape (K, *grid): z, which is 0 at invalid pixels.
        moments: The sums for the M-step; None when the components are frozen.
        log_likelihood: The data term of equation 14, per pixel.
    """

    posteriors: Array
    moments: Moments | None
    log_likelihood: float


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted mixture, with the E-step that goes with it and the data term's history."""

    mixture: Mixture
    expectation: Expectation
    log_likelihoods: tuple[float, ...]
    converged: bool

    def objective(self, pixels: Pixels, model: Model) -> float:
        """Return the whole of equation 14, per pixel."""
        value = self.expectation.log_likelihood
        if isinstance(model.prior, MarkovField):
            value += model.prior.log_prior(self.expectation.posteriors, self.mixture.priors, pixels)
        return value


def expect(pixels: Pixels, mixture: Mixture, model: Model, memo: Memo | None = None) -> Expectation:
    """Compute the posteriors of equation 17 and, in the same pass, the M-step's sums.

    Frozen components give the same densities every time, so a `memo` can keep them between calls.
    """
    components, template = mixture.components, model.template
    posteriors = np.empty((len(components), *pixels.grid), np.float32)
    priors = np.broadcast_to(mixture.priors, posteriors.shape)
    kept = {} if memo is None else memo

    def visit(slab: Span) -> tuple[float, Moments | None]:
        residuals = None
        if (densities := kept.get(slab.own.start)) is None:
            residuals = components.at(pixels.values[:, slab.padded])
            densities = _densities(residuals, pixels, slab, model)
        if model.frozen and memo is not None:
            memo[slab.own.start] = densities
        ratios, log_best = densities
        z = np.multiply(ratios, priors[:, slab.own], out=posteriors[:, slab.own])
        evidence = z.sum(axis=0)
        z *= pixels.clear_invalid(1 / evidence, slab.own)
        log_evidence = float(pixels.clear_invalid(np.log(evidence) + log_best, slab.own).sum())
        if model.frozen or residuals is None:
            return log_evidence, None
        return log_evidence, residuals.moments(template.weights(z, pixels, slab) if template else z)

    if template:
        pixels.normaliser(template.window)  # Made once here, not by every thread.
    parts = pixels.map(visit, components.means.size, template.window.reach if template else 0)
    log_evidences, moments = zip(*parts, strict=True)
    totals = None
    if not model.frozen:
        totals = Moments(*(np.sum(sums, axis=0) for sums in zip(*moments, strict=True)))
    return Expectation(posteriors, totals, sum(log_evidences) / max(pixels.count, 1))


def _densities(
    residuals: Residuals, pixels: Pixels, slab: Span, model: Model
) -> tuple[Array, Array]:
    """Return a slab's pooled densities as ratios to each pixel's largest, and the log of that."""
    scores = residuals.log_densities()
    if model.template:
        scores = model.template.pool(scores, pixels, slab)
    log_best = scores.max(axis=0)
    ratios = scores - log_best
    np.exp(np.maximum(ratios, LOG_RATIO_FLOOR, out=ratios), out=ratios)
    if pixels.atlas is not None:
        ratios *= pixels.atlas[:, slab.own]
    return ratios, log_best


def maximise(pixels: Pixels, mixture: Mixture, expectation: Expectation, model: Model) -> Mixture:
    """Update the components (equations 19 to 21) and the priors (12 and 23)."""
    components, moments = mixture.components, expectation.moments
    if moments:
        components = components.refitted(
            moments, model.scale_floor, model.freedom_range, model.shrinkage
        )
    return Mixture(components, model.prior.update(expectation.posteriors, mixture.priors, pixels))


def fit(
    pixels: Pixels,
    mixture: Mixture,
    model: Model,
    *,
    max_iterations: int,
    tolerance: float,
    on_iteration: Callable[[int], None] | None = None,
) -> Fit:
    """Alternate the two steps, ending on an E-step so that posteriors match parameters.

    G changes every iteration, so the spatial methods are not monotone, and their likelihood can
    stand still at a turning point. The loop therefore watches z instead: it stops when less than
    the share `tolerance` of the pixels' probability has changed class.
    """
    history: list[float] = []
    memo: Memo = {}
    previous = None
    while True:
        expectation = expect(pixels, mixture, model, memo)
        history.append(expectation.log_likelihood)
        if on_iteration:
            on_iteration(len(history))
        converged = (
            previous is not None
            and moved(pixels, previous.posteriors, expectation.posteriors) < tolerance
        )
        if converged or len(history) >= max_iterations:
            return Fit(mixture, expectation, tuple(history), converged)
        previous = expectation
        mixture = maximise(pixels, mixture, expectation, model)


def moved(pixels: Pixels, before: Array, after: Array) -> float:
    """Return the mean total variation distance between two sets of posteriors."""

    def distance(slab: Span) -> float:
        change = after[:, slab.own] - before[:, slab.own]
        return float(np.abs(change, out=change).sum())

    return sum(pixels.map(distance, len(after))) / (2 * max(pixels.count, 1))
