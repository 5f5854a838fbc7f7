"""Scenes that can be rendered exactly under any motion, so that the truth is known."""

from functools import cache

import numpy as np
from scipy import ndimage
from scipy.linalg import expm

from smmseg.image import Image
from smmseg.registration import Transform
from smmseg.registration.motion import affine, generators

CONTRASTS = (lambda v: v, lambda v: -np.tanh(v), lambda v: np.exp(v / 2), lambda v: 3 * v + 40)


@cache
def _texture(dims, seed):
    noise = np.random.default_rng(seed).normal(size={2: (512, 512), 3: (72, 72, 72)}[dims])
    texture = sum(
        s ** (dims / 2) * ndimage.gaussian_filter(noise, s, mode="wrap") for s in (1.2, 4)
    )
    return texture / texture.std()


def scene(points, seed=0):
    """A smooth random texture, of variance near 1, at points of shape (..., dims)."""
    texture, indices = _texture(points.shape[-1], seed), np.moveaxis(points, -1, 0)
    return ndimage.map_coordinates(texture, indices, mode="grid-wrap", prefilter=False)


def points_of(geometry):
    """The points of every pixel, shape (*grid, dims)."""
    return Transform(geometry.index_to_point)(np.moveaxis(np.indices(geometry.shape), 0, -1))


def render(move, shape, *, contrast=0, noise=0.05, seed=0, **geometry):
    """The image in which the scene's point x lies at move(x)."""
    grid = Image.from_array(np.zeros(shape), **geometry).geometry
    values = scene(move.inverse()(points_of(grid)), seed)
    values += np.random.default_rng(abs(hash(move.matrix.sum()))).normal(0, noise, shape)
    return Image.from_array(CONTRASTS[contrast % len(CONTRASTS)](values), **geometry)


def random_move(model, shape, seed, size=0.06):
    """A motion of the model about the centre of a grid."""
    dims, rng = len(shape), np.random.default_rng(seed)
    basis = generators(model, dims)
    amounts = rng.uniform(-size, size, len(basis))
    amounts[:dims] *= min(shape)
    centre = Transform(affine(np.eye(dims), np.array(shape[::-1]) / 2))
    return centre @ Transform(expm(np.tensordot(amounts, basis, 1))) @ centre.inverse()


def turn(degrees, shift=(0, 0), zoom=1.0, centre=(48, 48)):
    """A similarity of the plane."""
    cos, sin = zoom * np.cos(np.radians(degrees)), zoom * np.sin(np.radians(degrees))
    linear = np.array([[cos, -sin], [sin, cos]])
    return Transform(affine(linear, np.add(centre, shift) - linear @ centre))


def ensemble(model="rigid", shape=(96, 96), count=3):
    """Images of different contrasts, and the true transform of each."""
    moves = [Transform.identity(len(shape))]
    moves += [random_move(model, shape, seed) for seed in range(1, count)]
    return [render(move, shape, contrast=i) for i, move in enumerate(moves)], moves


def err(found, truth, reference):
    """The mean distance between two transforms over the reference's pixels."""
    points = points_of(reference.geometry)
    return np.linalg.norm(found(points) - truth(points), axis=-1).mean()


def worst(result, moves, reference):
    """The largest err among the images that have a true transform."""
    pairs = zip(result.transforms, moves, strict=True)
    return max(err(found, move, reference) for found, move in pairs if move is not None)
