"""When to model the blur: that removes a middle class's rims, but can erase a thin layer."""

import numpy as np

from smmseg.image import Array
from smmseg.mixture import Blur, Components, Model, Pixels, fit_blurred
from smmseg.mixture.blur import BlurredFit
from smmseg.settings import SegmentSettings

NOTICEABLE_BLUR = 0.62  # A narrower one mixes little more than a pixel's own area does.
WEAKEST_BETA = 3  # Under a weaker MRF the labels would dither.
FIRST_ITERATIONS, ITERATIONS = 3, 20
NEARLY_WHITE, WHITE = 0.9, 0.6  # Widths, in pixels, of the residuals' autocorrelation.
THIN, THICK = 0.73, 0.86  # Purities.
SLIGHT = 30**2  # δ between the closest classes.
EVEN = 2.0  # The largest ratio of the classes' variances, if their residuals are one noise.


def may_have_rims(settings: SegmentSettings, blur: tuple[float, ...]) -> bool:
    """Return whether to try. Two classes have none between them, and the cortex is no rim."""
    suitable = (
        settings.classes != 2 and (settings.beta or 0) >= WEAKEST_BETA and not settings.tissues
    )
    return suitable and bool(np.median(blur) >= NOTICEABLE_BLUR)


def deblurred(sample: Pixels, start: Components, model: Model, blur: Blur) -> BlurredFit | None:
    """Return a fit under blur if it leaves only noise, or if every class is thick.

    Residuals are noise if they end up white or slight, or are alike in all classes from the
    start. Later they are alike in any case, since the labels come to imitate texture.
    """
    first = fit_blurred(sample, start, model, blur, max_iterations=FIRST_ITERATIONS, tolerance=0)
    thin = _purity(first) < THIN
    if thin and first.blur.noise_width > NEARLY_WHITE:
        return None
    variances = _class_means(first, np.square(first.residuals).sum(axis=0))
    even = not thin and variances.max() <= EVEN * variances.min()
    trial = fit_blurred(sample, start, model, blur, max_iterations=ITERATIONS, tolerance=0)
    slight = trial.fit.mixture.components.smallest_gap >= SLIGHT
    noise = even or slight or trial.blur.noise_width <= WHITE
    return trial if noise or _purity(trial) >= THICK else None


def _purity(trial: BlurredFit) -> float:
    """Return the mean share that a class has of its own pixels, for the thinnest class."""
    return float(_class_means(trial, trial.shares).min())


def _class_means(trial: BlurredFit, fields: Array) -> Array:
    """Return the (K,) means of a field, or of one for each class, weighted by the shares."""
    axes = tuple(range(1, trial.shares.ndim))
    return np.asarray((trial.shares * fields).sum(axis=axes) / (trial.shares.sum(axis=axes) + 1e-9))
