"""From a survey of an image to its classes."""

from dataclasses import dataclass, replace

import numpy as np

from smmseg.errors import InputError
from smmseg.image import Array
from smmseg.mixture import Blur, Mixture, Pixels, fit
from smmseg.parallel import Progress
from smmseg.segmentation.fit.borders import bordered, under_atlas
from smmseg.segmentation.fit.mixture import FittedMixture
from smmseg.segmentation.fit.rims import deblurred, may_have_rims
from smmseg.segmentation.fit.start import Start
from smmseg.segmentation.measure.class_count import count_classes
from smmseg.segmentation.measure.survey import Survey
from smmseg.segmentation.methods import build_model, first_freedom
from smmseg.segmentation.prepare.atlas import atlas_factors
from smmseg.segmentation.prepare.sampling import everywhere, mosaic, take
from smmseg.settings import SegmentSettings

SAMPLE_LENIENCY = 4  # On the tolerance, where every pixel is labelled afresh after the fit.
TRIAL_SIZE = 16_000


@dataclass(frozen=True, eq=False)
class _Sampler:
    """Draws tiles from a surveyed image, ready for the engine."""

    survey: Survey
    start: Start
    priors: Array | None
    settings: SegmentSettings

    def tiles(self, size: int | str, zoom: int = 1) -> Pixels:
        observed = self.survey.observed
        pixels = observed.pixels
        where, valid = (
            mosaic(pixels, observed.positions, self.start.groups, size, zoom)
            if isinstance(size, int)
            else everywhere(pixels)
        )
        values = self.survey.unshaded(take(pixels.values, where), where)
        values = self.start.law.evened(values) if self.start.law else values
        if self.priors is None:
            return Pixels(values, valid)
        shares = take(observed.crop.apply(self.priors), where)
        return Pixels(values, valid, atlas_factors(shares, self.settings.prior_weight))


def fit_mixture(
    survey: Survey, settings: SegmentSettings, priors: Array | None, progress: Progress
) -> tuple[FittedMixture, Array | None]:
    """Fit the classes of resolved settings, in no particular order, and choose K if it is open.

    EM needs a model of the pixels on borders. A sharp image needs no more than the template, and
    a blurred one with rims gets the blurred means, if those can tell a rim from a thin layer.
    Otherwise the classes are fitted to the plateaus' values.

    Returns:
        The mixture and, if the paper's method ran on every pixel, the priors π that it ended on.
    """
    observed = survey.observed
    classes = settings.classes
    if classes == "auto":
        classes = count_classes(
            survey.points, survey.jumps, observed.noise.denoised_variance, observed.levels
        )
    settings, survey = replace(settings, classes=classes), survey.off_edges(classes)
    start = (Start.from_plateaus if settings.adapt else Start.from_values)(
        survey, settings, classes
    )
    components = replace(start.components, degrees_of_freedom=first_freedom(settings, classes))
    shares = np.bincount(start.groups, minlength=classes) / len(start.groups)
    mixture = FittedMixture(settings, observed.features, start.law, components, shares)
    sampler = _Sampler(survey, start, priors, settings)
    blurred = any(survey.blur)
    model = replace(build_model(settings, observed.spacing, blurred), scale_floor=start.scale_floor)

    if not (blurred or (start.held and priors is None)):
        sample = sampler.tiles(settings.sample_size)
        result = fit(
            sample,
            Mixture.uniform(components, len(observed.spacing)),
            model,
            max_iterations=settings.max_iterations,
            tolerance=settings.tolerance * (SAMPLE_LENIENCY if settings.adapt else 1),
            on_iteration=lambda done: progress(done, settings.max_iterations),
        )
        shares = result.mixture.priors.reshape(classes, -1).mean(axis=1)
        mixture = replace(mixture, components=result.mixture.components, proportions=shares)
        mixture = replace(
            mixture, converged=result.converged, log_likelihoods=result.log_likelihoods
        )
        whole = not settings.adapt and sample.grid == observed.pixels.grid
        return mixture, result.mixture.priors if whole else None
    if may_have_rims(settings, survey.blur):
        sample = sampler.tiles(TRIAL_SIZE, zoom=2)
        if trial := deblurred(sample, components, model, Blur(survey.blur)):
            blur = replace(trial.blur, widths=observed.crop.in_image_order(survey.blur))
            return replace(mixture, components=trial.fit.mixture.components, blur=blur), None
    points = start.law.evened(survey.points) if start.law else survey.points
    floor = observed.noise.denoised_variance
    if observed.priors is not None:
        atlas = atlas_factors(observed.priors, settings.prior_weight)
        return replace(
            mixture, components=under_atlas(Pixels(points, None, atlas), components, floor)
        ), None
    if start.held:
        return mixture, None
    return replace(
        mixture, components=bordered(points, components, shares, floor, bool(start.law))
    ), None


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
