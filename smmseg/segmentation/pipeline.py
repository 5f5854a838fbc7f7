"""`segment`: prepare the image, start, fit, and label."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.image import Array, Image, as_image
from smmseg.mixture import Components
from smmseg.parallel import serial_blas
from smmseg.segmentation.atlas import checked_priors
from smmseg.segmentation.calibration import calibrated
from smmseg.segmentation.class_count import MOST, choose_classes
from smmseg.segmentation.colour import brightness, in_colour_space
from smmseg.segmentation.fitting import Progress, fit_image
from smmseg.segmentation.foreground import foreground, uncropped
from smmseg.segmentation.labelling import class_map, summaries
from smmseg.segmentation.methods import build_model, first_freedom, resolved
from smmseg.segmentation.observations import Observations
from smmseg.segmentation.regions import merge_regions
from smmseg.segmentation.result import Convergence, Segmentation
from smmseg.segmentation.sampling import take
from smmseg.segmentation.start import Start
from smmseg.settings import SegmentSettings


@serial_blas()
def segment(
    image: Image | ArrayLike,
    settings: SegmentSettings | None = None,
    *,
    mask: ArrayLike | None = None,
    priors: ArrayLike | None = None,
    probabilities: bool = False,
    progress: Progress | None = None,
) -> Segmentation:
    """Label each pixel with a class, numbered from dark to bright.

    Args:
        image: An `Image`, or a 2-D or 3-D array of one channel.
        settings: The method and its settings.
        mask: Shape grid: nonzero at the pixels to segment.
        priors: Shape (K, *grid): a probability map for each class. Labels keep their order.
        probabilities: Whether to return the posteriors too.
        progress: Called with the iterations done and the most there can be.

    Raises:
        InputError: If the image, mask or priors cannot be used, or do not fit the settings.
    """
    settings = resolved(settings or SegmentSettings())
    source, notes = foreground(as_image(image), settings.mask, mask)
    image = source.gray() if settings.gray else in_colour_space(source, settings.color_space)
    grid = image.geometry.shape
    maps = None if priors is None else checked_priors(priors, grid)
    classes = _stated_classes(settings, maps, len(image.values))
    seen = Observations.of(image, classes or 2, maps, settings.prior_weight)

    components = _first_components(seen, settings, classes)
    if classes is None:
        notes.append(f"Chose K = {len(components)}; '-k' sets it.")
    settings = replace(settings, classes=len(components))
    pixels, components, field = calibrated(seen, components, settings)
    model = replace(build_model(settings, seen), frozen=settings.partial_volumes)
    result = fit_image(pixels, components, model, settings, progress)

    fitted = seen.scaling.restored(result.mixture.components)
    order = np.arange(len(fitted))
    if maps is None:
        order = np.argsort(brightness(fitted.means, image, settings.color_space), kind="stable")
    cropped = class_map(result.expectation.posteriors, order, pixels)
    labels = whole = uncropped(cropped, seen.box, grid)
    if settings.regions:
        labels = merge_regions(whole, source, settings.regions)
    return Segmentation(
        labels,
        whole,
        summaries(fitted[order], cropped, image.geometry, settings.tissues),
        settings,
        Convergence(result.converged, result.log_likelihoods, result.objective(pixels, model)),
        tuple(notes),
        uncropped(result.expectation.posteriors[order], seen.box, grid) if probabilities else None,
        None if field is None else uncropped(field, seen.box, grid, mode="edge"),
    )


def working_bytes(settings: SegmentSettings) -> tuple[int, int]:
    """Return about how much memory `segment` needs for each pixel, and for each of its channels."""
    classes = MOST if settings.classes == "auto" else settings.classes
    return 12 * classes + 12 + 64 * bool(settings.regions), 16 if settings.bias_degree else 8


def _stated_classes(settings: SegmentSettings, priors: Array | None, channels: int) -> int | None:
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
    seen: Observations, settings: SegmentSettings, classes: int | None
) -> Components:
    """Start from the given means, else from the priors, else from fuzzy c-means."""
    start = Start(take(seen.pixels.values, seen.positions), seen.scaling.scale_floor)
    if settings.smooth_start:
        start = Start.smoothed(seen.pixels, seen.positions, seen.scaling.scale_floor)

    def with_classes(number: int) -> Components:
        if settings.means:
            means = np.reshape(settings.means, (number, -1)).T
            gaussians = start.around(seen.scaling.standardised(means).T)
        elif seen.priors is not None:
            gaussians = start.weighted(seen.priors)
        else:
            gaussians = start.clustered(number)
        return replace(gaussians, degrees_of_freedom=first_freedom(settings, number))

    if classes is None:
        judge = build_model(resolved(SegmentSettings()), seen)
        classes = choose_classes(seen.pixels, judge, with_classes, seen.levels)
    return with_classes(classes)
