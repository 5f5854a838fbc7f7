"""The E-step, the M-step and the loop over them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.mixture.components import Components, Moments
from smmseg.mixture.pixels import Pixels, Slab
from smmseg.mixture.priors import MarkovField, Prior, Proportions
from smmseg.mixture.template import Template

LOG_RATIO_FLOOR = -75  # A class this far below the best is out. Lower gives slow denormals.


@dataclass(frozen=True, eq=False)
class Model:
    """What stays fixed during a fit. Whether components are t or Gaussian is up to the start.

    Attributes:
        prior: The rule that updates π.
        template: How densities are pooled over neighbours, if they are.
        scale_floor: Added to the variance of each channel: one number, or shape (D,).
        freedom_range: The bounds on ν. Equal bounds fix it.
        constraint: Ties freshly fitted components together, given their moments.
    """

    prior: Prior = field(default_factory=Proportions)
    template: Template | None = None
    scale_floor: Array | float = 1e-6
    freedom_range: tuple[float, float] = (1.0, 200.0)
    constraint: Callable[[Components, Moments], Components] | None = None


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
        moments: The sums for the M-step.
        log_likelihood: The data term of equation 14, per pixel.
    """

    posteriors: Array
    moments: Moments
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


def expect(pixels: Pixels, mixture: Mixture, model: Model) -> Expectation:
    """Compute the posteriors of equation 17 and, in the same pass, the M-step's sums."""
    components, template = mixture.components, model.template
    posteriors = np.empty((len(components), *pixels.grid), np.float32)
    priors = np.broadcast_to(mixture.priors, posteriors.shape)

    def visit(slab: Slab) -> tuple[Moments, float]:
        residuals = components.at(pixels.values[:, slab.padded])
        scores = residuals.log_densities()
        if template:
            scores = template.pool(scores, pixels, slab)
        best = scores.max(axis=0)
        scores -= best
        joint = np.exp(np.maximum(scores, LOG_RATIO_FLOOR, out=scores), out=scores)
        joint *= priors[:, slab.own]
        if pixels.atlas is not None:
            joint *= pixels.atlas[:, slab.own]
        evidence = joint.sum(axis=0)
        weights = posteriors[:, slab.own]
        np.multiply(joint, pixels.clear_invalid(1 / evidence, slab.own), out=weights)
        if template:
            weights = template.spread(weights, pixels, slab)
        log_evidence = pixels.clear_invalid(np.log(evidence) + best, slab.own)
        return residuals.moments(weights), float(log_evidence.sum())

    if template:
        pixels.normaliser(template.window)
    parts = pixels.map(visit, components.means.size, template.window.reach if template else 0)
    moments, log_likelihoods = zip(*parts, strict=True)
    totals = Moments(*(np.sum(sums, axis=0) for sums in zip(*moments, strict=True)))
    return Expectation(posteriors, totals, sum(log_likelihoods) / max(pixels.count, 1))


def maximise(pixels: Pixels, mixture: Mixture, expectation: Expectation, model: Model) -> Mixture:
    """Update the components (equations 19 to 21) and the priors (12 and 23)."""
    moments = expectation.moments
    components = mixture.components.refitted(moments, model.scale_floor, model.freedom_range)
    if model.constraint:
        components = model.constraint(components, moments)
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

    G changes every iteration, so the spatial methods are not monotone. The loop therefore stops
    when the data term has stayed within `tolerance` per pixel for two iterations running.
    """
    history: list[float] = []
    while True:
        expectation = expect(pixels, mixture, model)
        history.append(expectation.log_likelihood)
        if on_iteration:
            on_iteration(len(history))
        converged = len(history) > 2 and bool(np.abs(np.diff(history[-3:])).max() < tolerance)
        if converged or len(history) >= max_iterations:
            return Fit(mixture, expectation, tuple(history), converged)
        mixture = maximise(pixels, mixture, expectation, model)
