"""The fit at one resolution: the contrasts' model, the warps and the stiffness, in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from smmseg.image import Array
from smmseg.parallel import thread_map
from smmseg.registration.deform.basis import MARGIN, Waves
from smmseg.registration.deform.penalties import bending, stiffness_factor, volume_gradient
from smmseg.registration.deform.stage import DETAIL, Stage

MOMENTUM = 0.8
SETTLED = 0.002  # Stop after a step that moves the textured pixels by less, in pixels,
GATHERING_STEPS = 8  # once the momentum has had so many steps to gather.
VOLUME_CURVATURE = 3  # A step allows for so much curvature of the volume's cost, by a strain.


@dataclass(frozen=True, eq=False)
class Deformation:
    """The warps from the ensemble's middle to each image.

    Attributes:
        coefficients: Shape (D, dims, *counts). They sum to 0 over the images.
        stiffness: ℓ: a wave of 1/ℓ radians per unit of length is followed half way.
    """

    coefficients: Array
    stiffness: float


def descend(
    stage: Stage,
    start: Deformation,
    steps: int,
    stiffnesses: tuple[float, float],
    advance: Callable[[], None],
) -> Deformation:
    """Take steps of descent with momentum, while the stiffness adapts between two bounds."""
    box, lens, dims = stage.grid.box, stage.lens, len(stage.counts)
    coefficients = stage.extended(start.coefficients)
    velocity = np.zeros_like(coefficients)
    stiffness = float(np.clip(start.stiffness, *stiffnesses))
    squares = stage.waves.squared_frequencies + np.float32(box.extent.max() ** -2)
    sparse = Waves(box, stage.counts, box.grid(DETAIL * stage.pixel).axes)
    volume_weight = lens.volume * stage.pixel**2
    for step in range(steps):
        if (pull := stage.pull(coefficients)) is None:
            break
        weights = bending(squares, stiffness, lens.power)
        gradients = np.array(thread_map(partial(volume_gradient, sparse), coefficients))
        gradients *= volume_weight / (1 + 2 * MARGIN) ** dims
        gradients += pull.gradients
        gradients += weights * coefficients
        penalties = weights + VOLUME_CURVATURE * volume_weight * squares
        velocity *= MOMENTUM
        velocity -= _step(gradients, pull.coupling, lens.damping, penalties)
        coefficients += velocity
        stiffness *= stiffness_factor(coefficients, weights, pull, lens.power)
        stiffness = float(np.clip(stiffness, *stiffnesses))
        advance()
        speed = np.sqrt(np.vdot(velocity, velocity) / (len(velocity) * pull.share))
        if step >= GATHERING_STEPS and speed < SETTLED * stage.pixel:
            break
    return Deformation(coefficients, stiffness)


def _step(gradients: Array, coupling: Array | None, damping: float, penalties: Array) -> Array:
    """Divide the gradients by the curvature, within the motions that sum to 0 over the images.

    Bands that agree closely hold each other in place, and would otherwise move slowly as a group.
    """
    if coupling is None:
        return np.asarray((gradients - gradients.mean(axis=0)) / (damping + penalties))
    images = len(gradients)
    balanced = np.linalg.eigh(np.eye(images) - 1 / images)[1][:, 1:]
    curvatures, vectors = np.linalg.eigh(balanced.T @ coupling @ balanced)
    motions = (balanced @ vectors).astype(np.float32)
    steps = np.tensordot(motions.T, gradients, 1)
    for step, curvature in zip(steps, (curvatures / curvatures.mean()).tolist(), strict=True):
        step /= damping * curvature + penalties
    return np.tensordot(motions, steps, 1)
