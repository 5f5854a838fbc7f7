"""The fit at one resolution: EM on the contrasts, the stiffness and the warps, in turn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from smmseg.image import Array, Mask
from smmseg.parallel import thread_map
from smmseg.registration.deform.agreement import Agreement, AgreementWithTheRest
from smmseg.registration.deform.basis import MARGIN, Box, Waves, wave_counts
from smmseg.registration.deform.contrast import Contrast, Gauge, sampled
from smmseg.registration.deform.separable import Blur
from smmseg.registration.deform.volume import volume_gradient
from smmseg.registration.pyramid.levels import Pyramid

WINDOW = 2.5  # σ of the neighbourhood that contrast is measured in, in pixels.
DETAIL = 2.0  # The half period of the shortest wave, in pixels.
SHARPNESS = 1.4
VOLUME = 0.3  # The weight of a change of volume, in squared pixels of misfit.
SOFTEST = 0.7
FIRST = 1.3
DAMPING, MOMENTUM = 2.0, 0.8
FEWEST_PIXELS = 32
C1, C2, HOLD, POWER, REL = 1.0, 0.4, 0, 2, 0.0


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The images to be warped.

    Attributes:
        pyramids: Each image at any resolution.
        poses: For each image, the matrix from the reference's points to its physical space.
        hub: The image with a mask, if any. Pixels outside it are not compared.
        joint: Whether one mixture holds all the images, or each is compared with the rest.
    """

    pyramids: Sequence[Pyramid]
    poses: Sequence[Array]
    hub: int | None
    joint: bool


@dataclass(frozen=True, eq=False)
class Pull:
    """What the images ask of the warps, in units in which the cost's curvature is 1.

    Attributes:
        gradients: Shape (D, dims, *counts), by the coefficients.
        pixels: The number of pixels that were compared.
        noise: The variance of one pixel's pull that is not due to any motion, in length².
    """

    gradients: Array
    share: float
    noise: float
    curvature: float


class Stage:
    """An ensemble on a grid of one pixel size."""

    def __init__(self, ensemble: Ensemble, box: Box, pixel: float) -> None:
        self.ensemble, self.pixel, self.grid = ensemble, pixel, box.grid(pixel)
        self.counts = wave_counts(box, DETAIL * pixel)
        self.waves = Waves(box, self.counts, self.grid.axes)
        self._sparse = Waves(box, self.counts, box.grid(DETAIL * pixel).axes)
        self._poses = [pose @ box.to_point for pose in ensemble.poses]
        self._levels = thread_map(
            lambda pair: pair[0].level(pixel / SHARPNESS, pair[1]),
            zip(ensemble.pyramids, self._poses, strict=True),
        )
        self._blur = Blur(self.grid.shape, (WINDOW * pixel / self.grid.spacing).tolist())
        self._gauges: list[Gauge | None] = [None] * len(self._poses)
        self._agreement = Agreement() if ensemble.joint else AgreementWithTheRest()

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
            contrast = Contrast(*seen, self._blur, self._gauges[image])
            self._gauges[image] = contrast.gauge
            return contrast

        return thread_map(observe, range(len(coefficients)))

    def compared(self, contrasts: Sequence[Contrast]) -> Mask:
        """Return where two images have data, and one has texture."""
        counts = np.sum([each.valid for each in contrasts], axis=0, dtype=np.uint32)
        compared: Mask = (counts > 1) & np.logical_or.reduce([each.textured for each in contrasts])
        hub = self.ensemble.hub
        return compared if hub is None else compared & contrasts[hub].valid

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
            slopes = contrast.slopes(self.grid.spacing)
            slopes *= compared & contrast.valid
            flat = slopes.reshape(len(slopes), -1)
            curvatures = errors.curvatures[image] * np.vecdot(flat, flat)
            local = self._blur.gathered(np.einsum("c...,c...->...", slopes, slopes))
            share = local.mean() ** 2 / max(np.mean(local**2), 1e-30)
            slopes *= contrast.pulled_back(errors.slopes[image])
            noise = np.vecdot(flat, flat)
            return self.waves.gradient(slopes), curvatures, noise, share

        parts = thread_map(measure, range(len(contrasts)))
        gradients, curvatures, noises, shares = (
            np.array(part) for part in zip(*parts, strict=True)
        )
        images, axis = len(contrasts), curvatures.mean(axis=0).argmax()
        curvature = float(curvatures[:, axis].mean()) * images / (images - 1)
        share = float(shares.mean()) / (1 + 2 * MARGIN) ** len(self.counts)
        gradients *= share / curvature
        return Pull(gradients, share, float(noises[:, axis].mean()) / curvature, curvature)

    def fit(
        self, start: Array, stiffness: float, auto: bool, steps: int, advance: Callable[[], None]
    ) -> tuple[Array, float]:
        """Return the warps' coefficients and the stiffness."""
        coefficients, velocity = start.copy(), np.zeros_like(start)
        box, dims = self.grid.box, len(self.counts)
        squares = self.waves.squared_frequencies + np.float32(box.extent.max() ** -2)
        weight = VOLUME * self.pixel**2
        for step in range(steps):
            if (pull := self.pull(coefficients)) is None:
                break
            bending = (stiffness**2 * squares) ** POWER
            volumes = thread_map(lambda each: volume_gradient(self._sparse, each), coefficients)
            gradients = pull.gradients + bending * (coefficients - REL * start)
            gradients += weight / (1 + 2 * MARGIN) ** dims * np.array(volumes)
            gradients -= gradients.mean(axis=0)
            velocity *= MOMENTUM
            velocity -= gradients / (DAMPING + bending + 4 * weight * squares)
            coefficients += velocity
            freedom = (len(start) - 1) * dims * pull.share * float((1 / (1 + bending)).sum())
            energy = (
                pull.curvature / pull.share * float(np.vdot(bending * coefficients, coefficients))
            )
            if auto and step >= HOLD:
                ratio = freedom * (C1 * pull.noise + C2) / max(energy, 1e-30)
                stiffness *= float(np.clip(ratio, 0.3, 3)) ** (0.5 / POWER)
                stiffness = float(np.clip(stiffness, SOFTEST * self.pixel, box.extent.max()))
            advance()
        return coefficients, stiffness
