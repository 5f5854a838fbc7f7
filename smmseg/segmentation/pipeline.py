"""`segment`: prepare the image, start, fit, and label."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.image import Array, Image, as_image
from smmseg.mixture import Components, Mixture, fit
from smmseg.parallel import serial_blas
from smmseg.segmentation.atlas import checked_priors
from smmseg.segmentation.calibration import calibrated
from smmseg.segmentation.class_count import MOST, choose_classes
from smmseg.segmentation.colour import brightness, in_colour_space
from smmseg.segmentation.foreground import foreground
from smmseg.segmentation.labelling import Labelling, Progress, label_in_blocks
from smmseg.segmentation.methods import build_model, first_freedom, resolved
from smmseg.segmentation.observations import Observations
from smmseg.segmentation.regions import merge_regions
from smmseg.segmentation.result import Segmentation
from smmseg.segmentation.sampling import mosaic
from smmseg.segmentation.start import Start
from smmseg.segmentation.summaries import remarks, summaries
from smmseg.settings import SegmentSettings


@serial_blas()
def segment(
    image: Image | ArrayLike,
    settings: SegmentSettings | None = None,
    *,
    mask: Image | ArrayLike | None = None,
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
        progress: Called with the steps done and the most there can be, anew for each stage.

    Raises:
        InputError: If the image, mask or priors cannot be used, or do not fit the settings.
    """
    settings = resolved(SegmentSettings.or_defaults(settings))
    source, notes = foreground(as_image(image), settings.mask, mask)
    image = source.gray() if settings.gray else in_colour_space(source, settings.color_space)
    grid = image.geometry.shape
    maps = None if priors is None else checked_priors(priors, grid)
    classes = _stated_classes(settings, maps, len(image.values))
    seen = Observations.of(image, classes or 2, maps, settings.prior_weight)

    start = Start.of(seen.pixels, seen.positions, seen.noise, bool(settings.smooth_start))
    if classes is None:
        classes = choose_classes(seen)
        notes.append(f"Chose K = {classes}; '-k' sets it.")
    settings = replace(settings, classes=classes)
    components = _first_components(start, seen, settings, classes)
    pixels, components, bias = calibrated(seen, components, settings)

    model = replace(build_model(settings, seen), frozen=settings.partial_volumes)
    sample, report = pixels, progress or (lambda done, total: None)
    if settings.sample_size != "all":
        groups = start.groups(components.means)
        sample = mosaic(pixels, seen.positions, groups, settings.sample_size)
    result = fit(
        sample,
        Mixture.uniform(components, len(grid)),
        model,
        max_iterations=settings.max_iterations,
        tolerance=settings.tolerance,
        on_iteration=lambda done: report(done, settings.max_iterations),
    )
    fitted, order = seen.scaling.restored(result.mixture.components), np.arange(classes)
    if maps is None:
        order = np.argsort(brightness(fitted.means, image, settings.color_space), kind="stable")
    if sample is pixels:
        found = Labelling.of(result, pixels, model, order, probabilities)
    else:
        found = label_in_blocks(pixels, result, model, settings, order, probabilities, report)

    class_map = seen.crop.undo(found.class_map)
    described = summaries(fitted[order], found.class_map, image.geometry, settings.tissues)
    return Segmentation(
        merge_regions(class_map, source, settings.regions) if settings.regions else class_map,
        class_map,
        described,
        settings,
        found.convergence,
        (*notes, *remarks(described, settings)),
        None if found.posteriors is None else seen.crop.undo(found.posteriors),
        bias and replace(bias, field=seen.crop.undo(bias.field, "edge")),
    )


def working_bytes(settings: SegmentSettings, fields: bool) -> tuple[int, int]:
    """Return about how much memory `segment` needs for each pixel, and for each of its channels.

    Args:
        settings: The settings.
        fields: Whether priors are given or probabilities are wanted.
    """
    classes = MOST if settings.classes == "auto" else settings.classes
    per_class = 12 if fields or settings.sample_size == "all" else 0
    return 6 + per_class * classes + 64 * bool(settings.regions), 16 if settings.bias_degree else 8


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
    start: Start, seen: Observations, settings: SegmentSettings, classes: int
) -> Components:
    """Start from the given means, else from the priors, else from fuzzy c-means."""
    if settings.means:
        means = np.reshape(settings.means, (classes, -1)).T
        gaussians = start.around(seen.scaling.standardised(means).T)
    elif seen.priors is not None:
        gaussians = start.weighted(seen.priors)
    else:
        gaussians = start.clustered(classes)
    return replace(gaussians, degrees_of_freedom=first_freedom(settings, classes))
