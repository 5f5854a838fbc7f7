"""An ensemble at one resolution, and what its images ask of the warps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smmseg.image import Array, Mask
from smmseg.parallel import thread_map
from smmseg.registration.deform.agreement import Agreement, AgreementWithTheRest
from smmseg.registration.deform.basis import MARGIN, Box, Waves, wave_counts
from smmseg.registration.deform.contrast import Contrast, Gauge, sampled
from smmseg.registration.deform.lenses import Lens
from smmseg.registration.deform.separable import Blur
from smmseg.registration.pyramid.levels import Pyramid

DETAIL = 2.0  # The half period of the shortest wave, in pixels.
SHARPNESS = 1.2  # Of the pyramid's two levels nearest to the grid, this favours the finer.
FEWEST_PIXELS = 32


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The images to be warped.

    Attributes:
        pyramids: Each image at any resolution.
        poses: For each image, the matrix from the reference's points to its physical space.
        hub: The image with a mask, if any. Pixels outside it are not compared.
        joint: Whether one model holds all the images, or each is compared with the rest.
    """

    pyramids: Sequence[Pyramid]
    poses: Sequence[Array]
    hub: int | None
    joint: bool


@dataclass(frozen=True, eq=False)
class Pull:
    """The cost's gradient, scaled so that its curvature is about 1 where there is texture.

    Attributes:
        gradients: Shape (D, dims, *counts), by the coefficients.
        coupling: See `Errors`.
        share: The part of the waves' domain that has texture.
        information: The cost's curvature before that scaling, by one coefficient.
        noise: The mean square of a pixel's pull, over its curvature.
    """

    gradients: Array
    coupling: Array | None
    share: float
    information: float
    noise: float


class Stage:
    """An ensemble on a grid of one pixel size."""

    def __init__(self, ensemble: Ensemble, box: Box, pixel: float, lens: Lens) -> None:
        self.ensemble, self.pixel, self.lens, self.grid = ensemble, pixel, lens, box.grid(pixel)
        self.counts = wave_counts(box, DETAIL * pixel)
        self.waves = Waves(box, self.counts, self.grid.axes)
        self.blur = Blur(self.grid.shape, (lens.window * pixel / self.grid.spacing).tolist())
        self._poses = [pose @ box.to_point for pose in ensemble.poses]
        self._levels = thread_map(
            lambda pair: pair[0].level(pixel / SHARPNESS, pair[1]),
            zip(ensemble.pyramids, self._poses, strict=True),
        )
        self._gauges: list[Gauge | None] = [None] * len(self._poses)
        agreement = Agreement if ensemble.joint else AgreementWithTheRest
        self._agreement = agreement(self.blur if lens.signs else None)

    def extended(self, coefficients: Array | None = None) -> Array:
        """Return a coarser stage's warps, or none at all, in this stage's waves."""
        extended = np.zeros((len(self._poses), len(self.counts), *self.counts), np.float32)
        if coefficients is not None:
            extended[*map(slice, coefficients.shape)] = coefficients
        return extended

    def contrasts(self, coefficients: Array) -> list[Contrast]:
        """Return each image as seen through its warp."""

        def observe(image: int) -> Contrast:
            positions = self.grid.positions(self.waves.field(coefficients[image]))
            seen = sampled(self._levels[image], self._poses[image], positions)
            contrast = Contrast(*seen, self.blur, self._gauges[image] or self.lens.faint)
            self._gauges[image] = contrast.gauge
            return contrast

        return thread_map(observe, range(len(coefficients)))

    def compared(self, contrasts: Sequence[Contrast]) -> Mask:
        """Return where two images have data, and one has texture."""
        once, twice, textured = np.zeros((3, *self.grid.shape), bool)
        for contrast in contrasts:
            twice |= once & contrast.valid
            once |= contrast.valid
            textured |= contrast.textured
        if self.ensemble.hub is not None:
            twice &= contrasts[self.ensemble.hub].valid
        return np.asarray(twice & textured)

    def pull(self, coefficients: Array) -> Pull | None:
        """Take an EM step, and return the cost's gradient. None if there is nothing to compare."""
        contrasts = self.contrasts(coefficients)
        compared = self.compared(contrasts)
        if np.count_nonzero(compared) < FEWEST_PIXELS:
            return None
        errors = self._agreement.errors(
            np.array([each.values for each in contrasts]),
            np.array([each.valid for each in contrasts]),
            compared,
        )

        def measure(image: int) -> tuple[Array, Array, Array, float]:
            contrast = contrasts[image]
            slopes = contrast.slopes(self.grid.spacing, compared)
            flat = slopes.reshape(len(slopes), -1)
            curvatures = errors.curvatures[image] * np.vecdot(flat, flat)
            local = self.blur.mean(np.einsum("c...,c...->...", slopes, slopes)).astype(float)
            share = local.mean() ** 2 / max(np.mean(local**2), 1e-300)
            slopes *= contrast.pulled_back(errors.slopes[image])
            return self.waves.gradient(slopes), curvatures, np.vecdot(flat, flat), share

        images = len(contrasts)
        gradients, *parts = map(np.array, zip(*thread_map(measure, range(images)), strict=True))
        curvatures, noises, share = (part.mean(axis=0) for part in parts)
        # An image and the rest move towards each other, so the gap closes faster than either moves.
        curvature = float(curvatures.max()) * images / (images - 1)
        if not curvature:
            return None
        share = float(share) / (1 + 2 * MARGIN) ** len(self.counts)
        gradients *= share / curvature
        noise = float(noises[curvatures.argmax()]) / curvature
        return Pull(gradients, errors.coupling, share, curvature / share, noise)
