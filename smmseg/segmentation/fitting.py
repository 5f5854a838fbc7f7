"""The spatial fit of a whole image, with the components of a large one fitted on a sample."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

from smmseg.mixture import Components, Fit, Mixture, Model, Pixels, expect, fit
from smmseg.segmentation.sampling import mosaic
from smmseg.settings import SegmentSettings

Progress = Callable[[int, int], None]

FEWEST = 30  # A sample has to hold this many pixels of every class.


def fit_image(
    pixels: Pixels,
    components: Components,
    model: Model,
    settings: SegmentSettings,
    progress: Progress | None,
) -> Fit:
    """Fit the components on a mosaic and then the priors on every pixel, or both at once."""
    sample = pixels
    if settings.sample_size != "all" and not model.frozen:
        sample = _sample_of_every_class(pixels, components, settings.sample_size)
    done, most = count(1), settings.max_iterations * (1 if sample is pixels else 2)

    def run(data: Pixels, first: Components, frozen: bool) -> Fit:
        return fit(
            data,
            Mixture.uniform(first, len(data.grid)),
            replace(model, frozen=frozen),
            max_iterations=settings.max_iterations,
            tolerance=settings.tolerance,
            on_iteration=lambda _: progress(next(done), most) if progress else None,
        )

    sampled = run(sample, components, model.frozen)
    if sample is pixels:
        return sampled
    whole = run(pixels, sampled.mixture.components, frozen=True)
    history = sampled.log_likelihoods + whole.log_likelihoods
    return replace(whole, log_likelihoods=history, converged=sampled.converged and whole.converged)


def _sample_of_every_class(pixels: Pixels, components: Components, size: int) -> Pixels:
    """Grow a mosaic until no class falls between its tiles, where it would drift off."""
    first = Mixture.uniform(components, len(pixels.grid))
    while (sample := mosaic(pixels, size)) is not pixels:
        posteriors = expect(sample, first, Model(frozen=True)).posteriors
        if (posteriors > 0.5).reshape(len(components), -1).sum(axis=1).min() >= FEWEST:
            break
        size *= 4
    return sample
