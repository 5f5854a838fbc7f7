"""From components to labels. A large image is labelled block by block, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count, pairwise, product
from math import prod
from typing import Self

import numpy as np

from smmseg.crop import Box
from smmseg.image import Array
from smmseg.mixture import Fit, Mixture, Model, Pixels, Proportions, fit
from smmseg.parallel import thread_map
from smmseg.segmentation.result import Convergence
from smmseg.settings import SegmentSettings

Progress = Callable[[int, int], None]

BLOCK_VALUES = 3 * 2**20  # Pixels times classes.
HALO = 4  # In window radii. A pixel has next to no say in labels farther away.


@dataclass(frozen=True, eq=False)
class Labelling:
    """The classes 1..K of some pixels, their posteriors if wanted, and how the fit ended."""

    class_map: Array
    posteriors: Array | None
    convergence: Convergence

    @classmethod
    def of(cls, result: Fit, pixels: Pixels, model: Model, order: Array, posteriors: bool) -> Self:
        """Read a finished fit, numbering its classes in the given order."""
        z = result.expectation.posteriors
        labels, best = np.zeros(pixels.grid, np.uint8), np.zeros_like(z[0])
        # Much quicker than argmax along a short first axis. Invalid pixels have z = 0.
        for number, index in enumerate(order, start=1):
            np.maximum(labels, (z[index] > best) * np.uint8(number), out=labels)
            np.maximum(best, z[index], out=best)
        ending = Convergence(
            result.converged, result.log_likelihoods, result.objective(pixels, model)
        )
        return cls(labels, z[order] if posteriors else None, ending)


def label_in_blocks(
    pixels: Pixels,
    sampled: Fit,
    model: Model,
    settings: SegmentSettings,
    order: Array,
    posteriors: bool,
    progress: Progress,
) -> Labelling:
    """Hold the components that were fitted on a sample, and iterate each block's priors."""
    model, iterations = replace(model, frozen=True), settings.max_iterations
    first = Mixture.uniform(sampled.mixture.components, len(pixels.grid))
    local = not isinstance(model.prior, Proportions)
    if not local:  # Proportions belong to the whole image, and the sample has them.
        first, iterations = sampled.mixture, 1
    labels = np.zeros(pixels.grid, np.uint8)
    z = np.zeros((len(order), *pixels.grid), np.float32) if posteriors else None
    halo = HALO * (max(settings.mrf_size or 1, settings.template_size or 1) // 2)
    blocks, done = list(_blocks(pixels, BLOCK_VALUES // len(order))), count(1)

    def label(own: Box) -> tuple[int, Convergence]:
        padded = tuple(slice(max(span.start - halo, 0), span.stop + halo) for span in own)
        inner = tuple(
            slice(a.start - b.start, a.stop - b.start) for a, b in zip(own, padded, strict=True)
        )
        block = pixels.within(padded)
        result = fit(block, first, model, max_iterations=iterations, tolerance=settings.tolerance)
        part = Labelling.of(result, block, model, order, posteriors)
        labels[own] = part.class_map[inner]
        if z is not None and part.posteriors is not None:
            z[:, *own] = part.posteriors[:, *inner]
        progress(next(done), len(blocks))
        return block.count, part.convergence

    sizes, endings = zip(*thread_map(label, blocks), strict=True)
    convergence = Convergence(
        sampled.converged and all(ending.converged or not local for ending in endings),
        sampled.log_likelihoods,
        float(np.average([ending.objective for ending in endings], weights=sizes)),
    )
    return Labelling(labels, z, convergence)


def _blocks(pixels: Pixels, size: int) -> Iterator[Box]:
    """Cut the grid into boxes of about `size` pixels, and yield those with any that are valid."""
    lengths = sorted(pixels.grid)  # Short axes stay whole, and the others share what is left.
    side = max((size / prod(lengths[:n])) ** (1 / (len(lengths) - n)) for n in range(len(lengths)))
    cuts = (np.linspace(0, n, max(round(n / side), 1) + 1).astype(int) for n in pixels.grid)
    for spans in product(*map(pairwise, cuts)):
        box = tuple(slice(*span) for span in spans)
        if pixels.valid is None or pixels.valid[box].any():
            yield box
