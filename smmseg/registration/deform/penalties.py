"""What a warp pays for bending and for changing volume, and the stiffness that the data ask for."""

from math import prod

import numpy as np

from smmseg.image import Array
from smmseg.registration.deform.basis import Waves
from smmseg.registration.deform.stage import Pull
from smmseg.transforms.fields import cofactors

CRUSHED = 0.3  # Below this determinant the push stays the same, so that it is bounded.
NOISE = 2.3  # To stay free, a wave has to explain so many times the noise,
TOLERATED = 0.25  # and this much more, for what differs between images without being motion.


def bending(squared_frequencies: Array, stiffness: float, power: float) -> Array:
    """Return Λ = (ℓ ‖k‖)^power, the weight on each squared coefficient."""
    return np.asarray((stiffness**2 * squared_frequencies) ** (power / 2))


def stiffness_factor(coefficients: Array, weights: Array, pull: Pull, power: float) -> float:
    """Return the factor on ℓ that MacKay's evidence update gives, for the weights Λ.

    It compares the energy of the warps with what noise alone would put into as many free waves.
    """
    images, dims = coefficients.shape[:2]
    free_waves = (images - 1) * dims * pull.share * float(np.sum(1 / (1 + weights)))
    energy = pull.information * float(np.vdot(weights * coefficients, coefficients))
    ratio = free_waves * (NOISE * pull.noise + TOLERATED) / max(energy, 1e-30)
    return float(np.clip(ratio, 1 / 3, 3) ** (1 / power))


def volume_gradient(waves: Waves, coefficients: Array) -> Array:
    """Return the gradient of the mean of ⅓ |log det(I + ∇u)|³ over the waves' points.

    As a cube it leaves mild strain nearly free.
    """
    columns = [waves.field(coefficients, slope=axis) for axis in range(len(coefficients))]
    for axis, column in enumerate(columns):
        column[axis] += 1
    normals = cofactors(columns)
    determinants = np.maximum(np.einsum("c...,c...->...", normals[0], columns[0]), CRUSHED)
    logs = np.log(determinants)
    pressures = logs * np.abs(logs) / (determinants * prod(determinants.shape))
    parts = (waves.gradient(normal * pressures, slope=axis) for axis, normal in enumerate(normals))
    return np.asarray(sum(parts))
