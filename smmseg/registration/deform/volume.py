"""The cost of changing volume, which keeps a soft warp from crushing any part of an image."""

from math import prod

import numpy as np

from smmseg.image import Array
from smmseg.registration.deform.basis import Waves
from smmseg.transforms.fields import cofactors

GENTLE = 0.3
CRUSHED = 0.3  # Below this determinant the push stays the same, so that it is bounded.


def volume_gradient(waves: Waves, coefficients: Array) -> Array:
    """Return the gradient of the mean of ½ log² det(I + ∇u) over the waves' points."""
    columns = [waves.field(coefficients, slope=axis) for axis in range(len(coefficients))]
    for axis, column in enumerate(columns):
        column[axis] += 1
    normals = cofactors(columns)
    determinants = np.maximum(np.einsum("c...,c...->...", normals[0], columns[0]), CRUSHED)
    logs = np.log(determinants)
    logs *= np.minimum(np.abs(logs) / GENTLE, 1)
    pressures = logs / (determinants * prod(determinants.shape))
    parts = (waves.gradient(normal * pressures, slope=axis) for axis, normal in enumerate(normals))
    return np.asarray(sum(parts))
