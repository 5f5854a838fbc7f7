"""The directions of edges, which images share even when their intensities do not."""

from itertools import combinations

import numpy as np

from smmseg.image import Array


def normals(gradients: Array, edge_floor: float) -> Array:
    """Return (..., dims, N) gradients at unit length, fading below `edge_floor` × their mean."""
    energy = np.einsum("...an,...an->...n", gradients, gradients)[..., None, :]
    typical = np.sqrt(energy).sum(axis=-1, keepdims=True) / max(energy.shape[-1], 1)
    return np.asarray(gradients / np.sqrt(energy + (edge_floor * typical) ** 2 + 1e-30))


def orientations(normals: Array) -> Array:
    """Return the traceless part of n nᵀ, which n and −n share, as (..., channels, N).

    For unit normals at an angle θ, the channels have the dot product cos² θ − 1/dims.
    """
    components = np.moveaxis(normals, -2, 0)
    squares = components * components
    diagonal = [
        (squares[:axis].sum(axis=0) - axis * squares[axis]) / (axis * axis + axis) ** 0.5
        for axis in range(1, len(squares))
    ]
    return np.stack(diagonal + [2**0.5 * a * b for a, b in combinations(components, 2)], axis=-2)
