"""From observations to a fitted mixture: choose K, start, calibrate, and run EM on a sample."""

from dataclasses import dataclass, replace

import numpy as np

from smmseg.errors import InputError
from smmseg.image import Array, Image
from smmseg.mixture import Components, Fit, Mixture, Pixels, fit
from smmseg.parallel import Progress
from smmseg.segmentation.fit.calibration import calibrated
from smmseg.segmentation.fit.class_count import choose_classes
from smmseg.segmentation.fit.mixture import FittedMixture
from smmseg.segmentation.fit.start import Start
from smmseg.segmentation.methods import build_model, first_freedom
from smmseg.segmentation.prepare.colour import brightness
from smmseg.segmentation.prepare.observations import Observations
from smmseg.segmentation.prepare.sampling import mosaic
from smmseg.segmentation.result import Bias
from smmseg.settings import SegmentSettings


@dataclass(frozen=True, eq=False)
class Fitting:
    """A fitted mixture, and what the fit learnt about its own image.

    Attributes:
        mixture: The classes.
        pixels: The image's pixels, without their bias.
        bias: The bias field, if one was fitted.
        whole: The engine's fit, if it ran on every pixel and so holds their posteriors already.
    """

    mixture: FittedMixture
    pixels: Pixels
    bias: Bias | None
    whole: Fit | None


def fit_mixture(
    image: Image, observed: Observations, settings: SegmentSettings, progress: Progress
) -> Fitting:
    """Fit the classes of resolved settings, choosing K if they leave it open."""
    smooth = bool(settings.smooth_start)
    start = Start.of(observed.pixels, observed.positions, observed.noise, smooth)
    classes = choose_classes(observed) if settings.classes == "auto" else settings.classes
    settings = replace(settings, classes=classes)
    components = _first_components(start, observed, settings, classes)
    pixels, components, odds, bias = calibrated(observed, components, settings)

    model = replace(build_model(settings, observed), frozen=settings.partial_volumes, odds=odds)
    sample = pixels
    if settings.sample_size != "all":
        groups = start.groups(components.means)
        sample = mosaic(pixels, observed.positions, groups, settings.sample_size)
    result = fit(
        sample,
        Mixture.uniform(components, len(pixels.grid)),
        model,
        max_iterations=settings.max_iterations,
        tolerance=settings.tolerance,
        on_iteration=lambda done: progress(done, settings.max_iterations),
    )
    components, order = result.mixture.components, np.arange(classes)
    if observed.priors is None:
        means = observed.scaling.restored(components).means
        order = np.argsort(brightness(means, image, settings.color_space), kind="stable")
    proportions = result.mixture.priors.reshape(classes, -1).mean(axis=1)
    ending = result.converged, result.log_likelihoods
    mixture = FittedMixture(
        settings, observed.scaling, components, proportions, odds, order, *ending
    )
    return Fitting(mixture, pixels, bias, result if sample is pixels else None)


def stated_classes(settings: SegmentSettings, priors: Array | None, channels: int) -> int | None:
    """Return the K on which the settings, the means and the priors agree, if any gives one."""
    counts = {}
    if settings.classes != "auto":
        counts["the settings"] = settings.classes
    if settings.means:
        counts["the starting means"], odd = divmod(len(settings.means), channels)
        if odd or len(settings.means) < 2 * channels:
            raise InputError(f"'means' needs {channels} number(s) for each of two or more classes")
    if priors is not None:
        counts["the priors"] = len(priors)
    if len(set(counts.values())) > 1:
        claims = ", ".join(f"{source} give {number}" for source, number in counts.items())
        raise InputError(f"the number of classes is unclear: {claims}")
    return next(iter(counts.values()), None)


def _first_components(
    start: Start, observed: Observations, settings: SegmentSettings, classes: int
) -> Components:
    """Start from the given means, else from the priors, else from fuzzy c-means."""
    if settings.means:
        means = np.reshape(settings.means, (classes, -1)).T
        gaussians = start.around(observed.scaling.standardised(means).T)
    elif observed.priors is not None:
        gaussians = start.weighted(observed.priors)
    else:
        gaussians = start.clustered(classes)
    return replace(gaussians, degrees_of_freedom=first_freedom(settings, classes))
