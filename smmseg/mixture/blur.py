"""EM for a blurred image: the template acts on the means, instead of on the densities.

Pixel i has the mean Σ_k f_ik μ_k, where f = h ∗ z and h is the instrument's blur. In mean field
that is the usual E-step, on values that have been sharpened with the residual.
"""

from dataclasses import dataclass, replace
from math import log, sqrt
from typing import Self

import numpy as np

from smmseg.image import Array, Mask
from smmseg.mixture.components import Components
from smmseg.mixture.em import Expectation, Fit, Mixture, Model, expect, moved
from smmseg.mixture.pixels import Pixels
from smmseg.mixture.window import Window

RADIUS = 6  # Of the widest kernel.
STEP, MOMENTUM = 0.7, 0.7  # Neighbours answer the same residual, so a full step would oscillate.
SUREST = 3.0  # Caps δ between the closest classes, or posteriors would harden where they began.
SETBACK = 1.05  # Steps are halved when the residuals grow by this factor,
PATIENCE = 45  # and after so many iterations, when borders only creep.
CORE_POWER = 4  # At the start, a class needs to fill its neighbourhood, which a rim does not.
ROUNDING = 0.7, 0.45  # The σ that smooths z at the end: in white noise, and more for its width.
TEMPER, NOISE_POWER = 1.35, 0.75  # Mean field is too sure in white noise, and too unsure in other.
MARGIN = 0.5, 5  # Beyond all means by this share of their range, and so many σ, lies no mix.
LOG_FLOOR = 1e-12


@dataclass(frozen=True)
class Blur:
    """A Gaussian blur, and the noise that comes with it.

    Attributes:
        widths: The σ of h along each axis, in pixels.
        noise_width: The σ of the noise's autocorrelation; 0 for white noise.
    """

    widths: tuple[float, ...]
    noise_width: float = 0.0

    @property
    def window(self) -> Window:
        """The kernel h."""
        return Window.gaussian(self.widths, RADIUS)

    @property
    def matched(self) -> tuple[float, ...]:
        """The σ of the matched filter g: h, less what the noise is blurred by too."""
        return tuple(sqrt(max(width**2 - self.noise_width**2, 0)) for width in self.widths)

    @property
    def response(self) -> float:
        """g · h: the share of one pixel's error that the filtered residual shows at that pixel."""
        return Window.gaussian(np.hypot(self.widths, self.matched), 2 * RADIUS).central_share

    @property
    def precision(self) -> float:
        """The precision of a sharpened value, over that of an observed one."""
        noise = Window.gaussian([self.noise_width] * len(self.widths), 2 * RADIUS)
        return float(self.response * noise.central_share**NOISE_POWER / TEMPER)

    def with_noise_of(self, residuals: Array) -> Self:
        """Return the blur with the noise width that (D, *grid) residuals show."""
        lines = [np.moveaxis(residuals, axis, 0) for axis in range(1, residuals.ndim)]
        lagged = np.mean([np.sum(line[1:] * line[:-1], dtype=float) for line in lines])
        correlation = lagged / (np.sum(np.square(residuals), dtype=float) + LOG_FLOOR)
        return replace(self, noise_width=sqrt(-0.5 / log(np.clip(correlation, LOG_FLOOR, 0.95))))


@dataclass(frozen=True, eq=False)
class BlurredFit:
    """A fit under blur.

    Attributes:
        fit: Its components share one scale, that of the residuals.
        blur: The blur, with the width of the noise.
        shares: Shape (K, *grid): f, the share of each class in each pixel's value.
        residuals: Shape (D, *grid).
    """

    fit: Fit
    blur: Blur
    shares: Array
    residuals: Array


def fit_blurred(
    pixels: Pixels,
    components: Components,
    model: Model,
    blur: Blur,
    *,
    max_iterations: int,
    tolerance: float,
) -> BlurredFit:
    """Alternate a damped E-step on sharpened values with least squares for the means.

    Components are Gaussian: the sharpened value of a misplaced pixel is far out, and no outlier.
    Instead, a value that no mix of the classes can give, such as a hot pixel's, has no residual.
    """
    window, pointwise = blur.window, replace(model, template=None, frozen=True)
    priors = Mixture.uniform(components, len(pixels.grid)).priors
    components = Components(components.means, components.scales)
    pixels, strays = _within_reach(pixels, components)
    z = _cores(pixels, components, pointwise, window)
    logits, change = np.log(z + 0.02), np.zeros_like(z)
    history: list[float] = []
    converged, caution, energy = False, 1.0, np.inf
    while True:
        shares = pixels.smoothed(window, z)
        if not model.frozen:
            components = _with_least_squares_means(pixels, components, shares * ~strays)
        residuals = pixels.clear_invalid(pixels.values - _mixed(components, shares))
        residuals[:, strays] = 0
        if not model.frozen:
            components = _with_scale_of(residuals, pixels.count, components, model.scale_floor)
            blur = blur.with_noise_of(residuals)
        if converged or len(history) >= max_iterations:
            rounding = Window.gaussian(
                [ROUNDING[0] + ROUNDING[1] * blur.noise_width] * len(blur.widths), RADIUS
            )
            ending = Expectation(pixels.smoothed(rounding, z), None, history[-1])
            result = Fit(Mixture(components, priors), ending, tuple(history), converged)
            return BlurredFit(result, blur, shares, residuals)

        filtered = pixels.smoothed(Window.gaussian(blur.matched, RADIUS), residuals)
        sharpened = pixels.with_values(_mixed(components, z) + filtered / np.float32(blur.response))
        precision = min(blur.precision, SUREST / (components.smallest_gap + LOG_FLOOR))
        widened = replace(components, scales=components.scales / precision)
        priors = model.prior.update(z, z, pixels)  # The old π would pin borders where they lie.
        target = expect(sharpened, Mixture(widened, priors), pointwise)
        history.append(target.log_likelihood)
        energy, last_energy = float(np.vdot(residuals, residuals)), energy
        if energy > SETBACK * last_energy or len(history) >= PATIENCE:
            caution, change = caution / 2, np.zeros_like(z)
        step = min(STEP * sqrt(blur.response), 1)
        change = (
            caution * step * (np.log(target.posteriors + LOG_FLOOR) - logits) + MOMENTUM * change
        )
        logits += change
        z, previous = _normalised(pixels, np.exp(logits - logits.max(axis=0))), z
        converged = moved(pixels, previous, z) < tolerance * step


def _within_reach(pixels: Pixels, components: Components) -> tuple[Pixels, Mask]:
    """Clip the values that lie far beyond every class, and return where they are."""
    means, sigma = components.means, np.sqrt(components.scales.max(axis=0).diagonal())
    margin = MARGIN[0] * np.ptp(means, axis=0) + MARGIN[1] * sigma
    limits = np.array([means.min(axis=0) - margin, means.max(axis=0) + margin], np.float32)
    clipped = pixels.values.clip(*limits.reshape(2, -1, *[1] * len(pixels.grid)))
    return pixels.with_values(clipped), (clipped != pixels.values).any(axis=0)


def _cores(pixels: Pixels, components: Components, model: Model, window: Window) -> Array:
    """Return first posteriors, in which each pixel joins the class whose core is nearest."""
    smooth = pixels.with_values(pixels.smoothed(window, pixels.values))
    z = expect(smooth, Mixture.uniform(components, len(pixels.grid)), model).posteriors
    cores = pixels.smoothed(window, pixels.smoothed(window, z) ** CORE_POWER)
    return _normalised(pixels, cores * cores)


def _normalised(pixels: Pixels, weights: Array) -> Array:
    weights *= pixels.clear_invalid(1 / (weights.sum(axis=0) + LOG_FLOOR))
    return weights


def _mixed(components: Components, shares: Array) -> Array:
    return np.tensordot(components.means.T.astype(np.float32), shares, 1)


def _with_least_squares_means(pixels: Pixels, components: Components, shares: Array) -> Components:
    """Regress the values on the shares. The old mean counts as one pixel, for an empty class."""
    design, values = shares.reshape(len(shares), -1), pixels.values.reshape(len(pixels.values), -1)
    normal = (design @ design.T).astype(float) + np.eye(len(design))
    return replace(components, means=np.linalg.solve(normal, design @ values.T + components.means))


def _with_scale_of(
    residuals: Array, count: int, components: Components, floor: Array | float
) -> Components:
    flat = residuals.reshape(len(residuals), -1)
    scale = (flat @ flat.T).astype(float) / count + floor * np.eye(len(flat))
    return replace(components, scales=np.tile(scale, (len(components), 1, 1)))
