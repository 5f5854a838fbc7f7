"""`segment` and `fit_classes`, for images in memory."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import ConvergenceWarning, ResultWarning
from smmseg.image import Image, as_image
from smmseg.parallel import Progress, available_cores, serial_blas, thread_map
from smmseg.segmentation.brain.tissues import with_tissues
from smmseg.segmentation.fit.mixture import FittedMixture
from smmseg.segmentation.fit.pooling import pooled, sample_of
from smmseg.segmentation.label.labeller import BLOCK_VALUES
from smmseg.segmentation.label.summaries import Tally
from smmseg.segmentation.measure.class_count import MOST
from smmseg.segmentation.methods import resolved
from smmseg.segmentation.plan import Order, Plan, fitted
from smmseg.segmentation.prepare.atlas import checked_priors
from smmseg.segmentation.prepare.excerpt import excerpted, is_large
from smmseg.segmentation.prepare.features import MOST_CHANNELS
from smmseg.segmentation.prepare.observations import POINTS
from smmseg.segmentation.regions.merging import merge_regions
from smmseg.segmentation.result import Segmentation
from smmseg.settings import SegmentSettings
from smmseg.tiling import Tile


def segment(
    image: Image | ArrayLike,
    settings: SegmentSettings | None = None,
    *,
    mask: Image | ArrayLike | None = None,
    priors: ArrayLike | None = None,
    mixture: FittedMixture | None = None,
    probabilities: bool = False,
    fractions: bool = False,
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
        mixture: The classes of `fit_classes` or of an earlier result, instead of the image's own.
        probabilities: Whether to return the posteriors too.
        fractions: Whether to return each class's share of each pixel, and volumes from them.
        channel_axis: The axis of an array that holds channels, if one does.
        colour: Whether those are red, green and blue.
        progress: Called with the steps done and the most there can be, anew for each stage.
        changes: Fields of `SegmentSettings`, such as `classes=3`, which override it.

    Raises:
        InputError: If the image, mask or priors cannot be used, or do not fit the settings.

    Warns:
        ResultWarning: For each of the result's `problems`.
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
    settings = SegmentSettings.or_defaults(settings, **changes)
    order = Order(settings, mixture, mask is not None, probabilities, fractions)
    result = segment_image(
        as_image(image, channel_axis, colour).masked(mask), order, priors, progress
    )
    for problem in result.problems:
        warnings.warn(problem, ResultWarning, stacklevel=2)
    if not result.convergence.converged:
        message = f"the fit did not converge in {settings.max_iterations} iterations"
        warnings.warn(f"{message}; raise `max_iterations`", ConvergenceWarning, stacklevel=2)
    return result


def fit_classes(
    images: Sequence[Image | ArrayLike],
    settings: SegmentSettings | None = None,
    *,
    channel_axis: int | None = None,
    colour: bool = False,
    **changes: object,
) -> FittedMixture:
    """Fit one set of classes to many images, so that `segment` numbers them alike in each.

    The same value gets the same label everywhere, so no shading is removed.

    Args:
        images: Of one kind, and of any sizes. Each is looked at once, so a lazy sequence will do.
        settings: The method and its settings.
        channel_axis: The axis of each array that holds channels, if one does.
        colour: Whether those are red, green and blue.
        changes: Fields of `SegmentSettings`, which override it.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> tiles = [rng.normal([a] * 20 + [b] * 20, 5, (40, 40)) for a, b in [(0, 50), (50, 99)]]
        >>> mixture = fit_classes(tiles, classes=3)
        >>> [segment(tile, mixture=mixture).labels[0, [0, -1]].tolist() for tile in tiles]
        [[1, 2], [2, 3]]
    """
    used = resolved(SegmentSettings.or_defaults(settings, **changes))
    wrapped = (as_image(image, channel_axis, colour) for image in images)
    return fit_samples([sample_of(image, used, False, len(images)) for image in wrapped], used)


@serial_blas()
def fit_samples(samples: Sequence[Image], settings: SegmentSettings) -> FittedMixture:
    """Fit classes to what `sample_of` gave for each image."""
    pool, settings = pooled(samples), resolved(replace(settings, shading=False))
    return fitted(pool, list(map(np.arange, pool.geometry.shape)), settings, None, silent)[0]


@serial_blas()
def segment_image(
    image: Image, order: Order, priors: ArrayLike | None = None, progress: Progress | None = None
) -> Segmentation:
    """Do the work of `segment`, for a caller that reads the result's problems itself."""
    geometry, progress = image.geometry, progress or silent
    maps = None if priors is None else checked_priors(priors, geometry.shape)
    if by_excerpt := is_large(geometry.shape) and maps is None:
        parts = [(geometry.whole, image)]
        excerpt, sample = excerpted(geometry, len(image.values), lambda: parts, order.used)
        plan, _ = Plan.of(sample, order, progress, None, excerpt)
    else:
        plan, prepared = Plan.of(image, order, progress, maps)
    mixture, done = plan.labeller.mixture, count(1)
    class_map = np.zeros_like(image.values[0], np.uint8)
    probabilities, fractions = (
        np.zeros((len(mixture.components), *geometry.shape), np.float32) if wanted else None
        for wanted in (order.probabilities, order.fractions)
    )

    def label(tile: Tile) -> Tally | None:
        if by_excerpt:
            block = plan.label(image.cropped(tile.padded), tile)
        else:
            shares = None if maps is None else maps[:, *tile.padded]
            block = plan.labeller.label(prepared.cropped(tile.padded), tile, shares)
        progress(next(done), len(plan.tiles))
        class_map[tile.own] = block.class_map
        for whole, part in (probabilities, block.probabilities), (fractions, block.fractions):
            if whole is not None and part is not None:
                whole[:, *tile.own] = part
        return block.tally

    found = plan.findings(list(filter(None, thread_map(label, plan.tiles))), geometry)
    if mixture.settings.tissues:
        found = with_tissues(found, class_map, geometry)
    regions = mixture.settings.regions
    return Segmentation(
        **vars(found),
        labels=merge_regions(class_map, image, regions) if regions else class_map,
        class_map=class_map,
        probabilities=probabilities,
        fractions=fractions,
    )


def working_bytes(settings: SegmentSettings, pixels: int, channels: int, fields: int) -> int:
    """Return about how much memory `segment` needs beside the image itself.

    Args:
        settings: The settings.
        pixels: How many the image has.
        channels: How many each has.
        fields: How many maps of every class there are: priors, probabilities and fractions.
    """
    classes = MOST if settings.classes == "auto" else settings.classes
    whole = pixels * (8 + 5 * channels + 5 * classes * fields + 100 * bool(settings.regions))
    at_once = pixels * classes
    if settings.sample_size != "all":
        at_once = min(at_once, available_cores() * BLOCK_VALUES)
    sample = 24 * POINTS * max(channels, MOST_CHANNELS)
    return whole + (20 + 16 * bool(fields)) * at_once + sample


def silent(done: int, total: int) -> None:
    """Report no progress."""
