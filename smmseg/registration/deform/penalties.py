"""What a warp pays for bending and for changing volume, and the stiffness that the data ask for."""

from math import prod

import numpy as np

from smmseg.image import Array
from smmseg.registration.deform.basis import Waves
from smmseg.registration.deform.stage import Pull
from smmseg.transforms.fields import cofactors

CRUSHED = 0.3  # Below this determinant the push stays the same, so that it is bounded.
NOISE = 1.0
TOLERATED = 0.6  # What a wave has to explain besides the noise, as a share of the curvature.
POWER = 1.5


def bending(squared_frequencies: Array, stiffness: float) -> Array:
    """Return Λ = (ℓ ‖k‖)³, the weight on each squared coefficient."""
    return np.asarray((stiffness**2 * squared_frequencies) ** POWER)


def stiffness_factor(coefficients: Array, weights: Array, pull: Pull) -> float:
    """Return the factor on ℓ that MacKay's evidence update gives, for the weights Λ.

    It compares the energy of the warps with what noise alone would put into as many free waves.
    """
    images, dims = coefficients.shape[:2]
    free_waves = (images - 1) * dims * pull.share * float(np.sum(1 / (1 + weights)))
    energy = pull.information * float(np.vdot(weights * coefficients, coefficients))
    ratio = free_waves * (NOISE * pull.noise + TOLERATED) / max(energy, 1e-30)
    return float(np.clip(ratio, 1 / 3, 3) ** (0.5 / POWER))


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
