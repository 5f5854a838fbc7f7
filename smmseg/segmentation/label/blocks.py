"""From components to labels. A large image is labelled block by block, in bounded memory."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.mixture import Fit, Mixture, Model, Pixels, Proportions, fit
from smmseg.parallel import Progress, thread_map
from smmseg.segmentation.fit.mixture import FittedMixture
from smmseg.segmentation.result import Convergence
from smmseg.tiling import Tile, tiles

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
    pixels: Pixels, mixture: FittedMixture, model: Model, posteriors: bool, progress: Progress
) -> Labelling:
    """Hold the fitted components, and iterate each block's priors."""
    settings, order = mixture.settings, mixture.order
    model, iterations = replace(model, frozen=True), settings.max_iterations
    first = Mixture.uniform(mixture.components, len(pixels.grid))
    local = not isinstance(model.prior, Proportions)
    if not local:  # Proportions belong to the whole image, and the fit has them.
        first, iterations = (
            replace(first, priors=mixture.proportions.reshape(first.priors.shape)),
            1,
        )
    labels = np.zeros(pixels.grid, np.uint8)
    z = np.zeros((len(order), *pixels.grid), np.float32) if posteriors else None
    halo = HALO * (max(settings.mrf_size or 1, settings.template_size or 1) // 2)
    every = tiles(pixels.grid, BLOCK_VALUES // len(order), halo)
    blocks = [tile for tile in every if pixels.valid is None or pixels.valid[tile.own].any()]
    done = count(1)

    def label(tile: Tile) -> tuple[int, Convergence]:
        own, padded, inner = tile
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
        mixture.converged and all(ending.converged or not local for ending in endings),
        mixture.log_likelihoods,
        float(np.average([ending.objective for ending in endings], weights=sizes)),
    )
    return Labelling(labels, z, convergence)
