"""`segment`: prepare the image, start, fit, and label."""

import warnings
from dataclasses import replace

from numpy.typing import ArrayLike

from smmseg.errors import ConvergenceWarning
from smmseg.image import Image, as_image
from smmseg.parallel import Progress, serial_blas
from smmseg.segmentation.fit.class_count import MOST
from smmseg.segmentation.fit.fitting import fit_mixture, stated_classes
from smmseg.segmentation.label.blocks import Labelling, label_in_blocks
from smmseg.segmentation.label.summaries import remarks, summaries
from smmseg.segmentation.methods import build_model, resolved
from smmseg.segmentation.prepare.atlas import checked_priors
from smmseg.segmentation.prepare.colour import in_colour_space
from smmseg.segmentation.prepare.foreground import foreground
from smmseg.segmentation.prepare.observations import Observations
from smmseg.segmentation.regions.merging import merge_regions
from smmseg.segmentation.result import Segmentation
from smmseg.settings import SegmentSettings


def segment(
    image: Image | ArrayLike,
    settings: SegmentSettings | None = None,
    *,
    mask: Image | ArrayLike | None = None,
    priors: ArrayLike | None = None,
    probabilities: bool = False,
    channel_axis: int | None = None,
    colour: bool = False,
    progress: Progress | None = None,
    **changes: object,
) -> Segmentation:
    """Label each pixel with a class, numbered from dark to bright.

    Args:
        image: An `Image`, or a 2-D or 3-D array.
        settings: The method and its settings.
        mask: Shape grid: nonzero at the pixels to segment.
        priors: Shape (K, *grid): a probability map for each class. Labels keep their order.
        probabilities: Whether to return the posteriors too.
        channel_axis: The axis of an array that holds channels, if one does.
        colour: Whether those are red, green and blue.
        progress: Called with the steps done and the most there can be, anew for each stage.
        changes: Fields of `SegmentSettings`, such as `classes=3`, which override it.

    Raises:
        InputError: If the image, mask or priors cannot be used, or do not fit the settings.

    Warns:
        ConvergenceWarning: If the fit stopped at `max_iterations`.

    Examples:
        >>> import numpy as np
        >>> picture = np.random.default_rng(0).normal([50] * 20 + [100] * 20, 10, (30, 40))
        >>> segment(picture, classes=2).labels[0, 17:23]
        array([1, 1, 1, 2, 2, 2], dtype=uint8)

    References:
        X. Pan, H. Zhu and Q. Xie, "Image Segmentation by Student's-t Mixture Models Based on
        Markov Random Field and Weighted Mean Template".
    """
    settings, image = (
        SegmentSettings.or_defaults(settings, **changes),
        as_image(image, channel_axis, colour),
    )
    result = segment_image(image, settings, mask, priors, probabilities, progress)
    if not result.convergence.converged:
        message = f"the fit did not converge in {settings.max_iterations} iterations"
        warnings.warn(f"{message}; raise `max_iterations`", ConvergenceWarning, stacklevel=2)
    return result


@serial_blas()
def segment_image(
    image: Image,
    settings: SegmentSettings,
    mask: Image | ArrayLike | None,
    priors: ArrayLike | None,
    probabilities: bool,
    progress: Progress | None,
) -> Segmentation:
    """Do the work of `segment`, for a caller that reads the result's convergence itself."""
    settings = resolved(settings)
    source, notes = foreground(image, settings.mask, mask)
    image = source.gray() if settings.gray else in_colour_space(source, settings.color_space)
    if settings.color_space == "lab" and len(image.values) == 3 and not image.colour:
        notes.append("The three channels are not marked as colours, so CIELAB was not used.")
    maps = None if priors is None else checked_priors(priors, image.geometry.shape)
    classes = stated_classes(settings, maps, len(image.values))
    observed = Observations.of(image, classes or 2, maps, settings.prior_weight)

    report = progress or (lambda done, total: None)
    fitting = fit_mixture(image, observed, replace(settings, classes=classes or "auto"), report)
    mixture, bias, settings = fitting.mixture, fitting.bias, fitting.mixture.settings
    if classes is None:
        notes.append(f"Chose K = {settings.classes}.")
    model = replace(build_model(settings, observed), odds=mixture.odds)
    if fitting.whole:
        found = Labelling.of(fitting.whole, fitting.pixels, model, mixture.order, probabilities)
    else:
        found = label_in_blocks(fitting.pixels, mixture, model, probabilities, report)

    class_map, fitted = (
        observed.crop.undo(found.class_map),
        mixture.scaling.restored(mixture.components),
    )
    described = summaries(fitted[mixture.order], found.class_map, image.geometry, settings.tissues)
    return Segmentation(
        merge_regions(class_map, source, settings.regions) if settings.regions else class_map,
        class_map,
        described,
        settings,
        found.convergence,
        (*notes, *remarks(described, settings)),
        None if found.posteriors is None else observed.crop.undo(found.posteriors),
        bias and replace(bias, field=observed.crop.undo(bias.field, "edge")),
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
