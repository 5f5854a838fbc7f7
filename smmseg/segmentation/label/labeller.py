"""From a fitted mixture to labels, one block at a time, so that memory stays bounded."""

from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np

from smmseg.bounding_box import BoundingBox
from smmseg.image import Array, Image
from smmseg.mixture import Fit, Mixture, Model, Pixels, Proportions, fit, fit_blurred, largest
from smmseg.segmentation.fit.mixture import FittedMixture
from smmseg.segmentation.label.fractions import fractions
from smmseg.segmentation.label.summaries import Tally
from smmseg.segmentation.measure.survey import divided
from smmseg.segmentation.methods import build_model
from smmseg.segmentation.prepare.atlas import atlas_factors
from smmseg.segmentation.result import Convergence, Optics
from smmseg.tiling import Box, Tile, tiles, within

BLOCK_VALUES = 3 * 2**20  # Pixels times classes.
HALO = 4  # In window radii. A pixel has next to no say in labels farther away.


class Block(NamedTuple):
    """The labels of one tile, without its halo.

    Attributes:
        class_map: The classes 1..K, and 0 where there is no data.
        probabilities: Shape (K, *tile), if they are wanted.
        fractions: The same.
        tally: Its totals, if it has any data.
    """

    class_map: Array
    probabilities: Array | None
    fractions: Array | None
    tally: Tally | None


@dataclass(frozen=True, eq=False)
class Labeller:
    """Labels the tiles of one image. It holds no pixels, so it is cheap to send to a worker.

    Attributes:
        mixture: The classes.
        optics: The image's blur and shading.
        probabilities: Whether to return the posteriors.
        fractions: Whether to return the partial volumes.
        settled: The priors π of a fit that ran on every pixel. The image is then one tile.
    """

    mixture: FittedMixture
    optics: Optics
    probabilities: bool = False
    fractions: bool = False
    settled: Array | None = None

    def tiles(self, box: Box, chunks: tuple[int, ...] | None = None) -> list[Tile]:
        """Cut a box of the image into tiles, of whole chunks if their shape is given."""
        settings, blur = self.mixture.settings, self.mixture.blur
        radius = max(settings.mrf_size or 1, settings.template_size or 1) // 2
        halo = HALO * (radius + (round(max(blur.widths)) if blur else 0))
        if self.settled is not None or (settings.sample_size == "all" and not chunks):
            return list(tiles(box, prod(span.stop - span.start for span in box), 0))
        size = BLOCK_VALUES // max(self.mixture.components.means.shape) // (3 if blur else 1)
        return list(tiles(box, size, halo, chunks))

    def label(self, padded: Image, tile: Tile, priors: Array | None = None) -> Block:
        """Label a tile, given its pixels and priors with their halo."""
        if padded.valid is not None and not padded.valid[tile.inner].any():
            return self._empty(padded.valid[tile.inner].shape)
        crop, mixture = BoundingBox.of(padded), self.mixture
        linear = self._pixels(padded, tile, crop, priors)
        pixels = linear.with_values(mixture.law.evened(linear.values)) if mixture.law else linear
        spacing = tuple(padded.geometry.spacing[axis] for axis in crop.axes)
        model = replace(build_model(mixture.settings, spacing, bool(mixture.blur)), frozen=True)
        result = self._iterated(pixels, model, crop.axes)
        z = result.expectation.posteriors

        def placed(fields: Array) -> Array:
            return crop.undo(fields)[(slice(None),) * (fields.ndim - len(crop.axes)) + tile.inner]

        class_map = placed(pixels.clear_invalid(largest(z) + np.uint8(1)))
        blur = tuple(self.optics.blur[axis] for axis in crop.axes)
        shares = placed(fractions(linear, z, mixture.linear, blur)) if self.fractions else None
        tally = Tally(
            np.array([np.count_nonzero(class_map == label + 1) for label in range(len(z))]),
            None if shares is None else np.array([each.sum(dtype=float) for each in shares]),
            Convergence(result.converged, result.log_likelihoods, result.objective(pixels, model)),
        )
        return Block(class_map, placed(z) if self.probabilities else None, shares, tally)

    def _empty(self, grid: tuple[int, ...]) -> Block:
        """Return the block of a tile that has no data."""
        classes = len(self.mixture.components)
        nothing, wanted = (
            np.zeros((classes, *grid), np.float32),
            (self.probabilities, self.fractions),
        )
        probabilities, shares = (nothing if each else None for each in wanted)
        return Block(np.zeros(grid, np.uint8), probabilities, shares, None)

    def _pixels(self, padded: Image, tile: Tile, crop: BoundingBox, priors: Array | None) -> Pixels:
        """Return the standardised values, without their shading."""
        valid = None if padded.valid is None else np.ascontiguousarray(crop.apply(padded.valid))
        valid = None if valid is None or valid.all() else valid
        features, shading = self.mixture.features, self.optics.shading
        values = features.apply(crop.apply(padded.values), valid)
        if shading and self.optics.black is not None:
            box = within(tile.padded, crop.box)
            gain = shading.transposed(crop.axes).gain(tuple(box[axis] for axis in crop.axes))
            values = divided(values, gain, features.apply(self.optics.black))
        weight = self.mixture.settings.prior_weight
        atlas = None if priors is None else atlas_factors(crop.apply(priors), weight)
        return Pixels(values, valid, atlas)

    def _iterated(self, pixels: Pixels, model: Model, axes: tuple[int, ...]) -> Fit:
        """Hold the components, and iterate the priors."""
        mixture, settings = self.mixture, self.mixture.settings
        most, tolerance = settings.max_iterations, settings.tolerance
        if mixture.blur and len(mixture.blur.widths) == len(axes):
            blur = replace(mixture.blur, widths=tuple(mixture.blur.widths[axis] for axis in axes))
            return fit_blurred(
                pixels, mixture.components, model, blur, max_iterations=most, tolerance=tolerance
            ).fit
        first = Mixture.uniform(mixture.components, len(pixels.grid))
        priors = self.settled
        if isinstance(model.prior, Proportions):  # They belong to the whole image.
            priors = mixture.proportions.reshape(first.priors.shape).astype(np.float32)
        if priors is None:
            return fit(pixels, first, model, max_iterations=most, tolerance=tolerance)
        once = fit(pixels, replace(first, priors=priors), model, max_iterations=1, tolerance=0)
        return replace(once, converged=True)
