"""Displacement fields: arrays of shape (dims, *nodes), in node spacings, linear between nodes.

A field u stands for the map x → x + u(x) of node indices. Beyond the outermost nodes it keeps its
value at the border.
"""

from itertools import product
from math import prod

import numpy as np

from smmseg.image import Array
from smmseg.parallel import thread_map

BLOCK = 1 << 14  # Points handled at a time, so that the temporaries stay in the cache.
TOLERANCE = 1e-4  # How closely an inverse is solved, in node spacings.
NEWTON_STEPS = 60


def interpolated(values: Array, indices: Array, slopes: bool = False) -> list[Array]:
    """Return values (C, *nodes) at indices (dims, N) and, if asked, the derivative along each axis.

    Each has shape (C, N). The values must be C-contiguous, with two nodes or more on every axis.
    """
    shape, table = values.shape[1:], values.reshape(len(values), -1)
    strides = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    inside = np.fmin(np.fmax(indices, 0), np.array(shape, indices.dtype)[:, None] - 1)
    cells = np.minimum(np.floor(inside), np.array(shape, indices.dtype)[:, None] - 2)
    fractions = (inside - cells).astype(np.float32, copy=False)
    first = (np.array(strides, float) @ cells).astype(np.intp)
    parts = _blended(table, first, strides, fractions, slopes)
    for axis, slope in enumerate(parts[1:]):
        slope *= inside[axis] == indices[axis]
    return parts


def displaced(field: Array, indices: Array) -> Array:
    """Return x + u(x) for indices x of shape (dims, N)."""
    parts = thread_map(lambda part: part + interpolated(field, part)[0], _blocks(indices))
    return np.concatenate(parts, axis=1)


def undisplaced(field: Array, targets: Array) -> Array:
    """Return the x with x + u(x) = targets, shape (dims, N), for a field that does not fold."""
    return np.concatenate(thread_map(lambda part: _solved(field, part), _blocks(targets)), axis=1)


def least_determinants(field: Array) -> Array:
    """Return, for each node, the least change of volume in the corners of the cells around it."""
    dims, steps = len(field), []
    for axis in range(dims):
        edges = np.diff(field, axis=axis + 1)
        edges = np.pad(edges, [(int(each == axis + 1),) * 2 for each in range(dims + 1)])
        edges[axis] += 1
        before = (slice(None),) * (axis + 1)
        steps.append((edges[*before, :-1], edges[*before, 1:]))
    least = np.full(field.shape[1:], np.inf, np.float32)
    for others in product(*steps[1:]):
        normal = _normal(*others)
        for first in steps[0]:
            np.minimum(least, np.einsum("c...,c...->...", first, normal), out=least)
    return least


def cofactors(columns: list[Array]) -> list[Array]:
    """Return the derivative of the determinant by each column, all of shape (dims, ...)."""
    if len(columns) == 2:
        return [_normal(columns[1]), -_normal(columns[0])]
    return [_normal(columns[axis - 2], columns[axis - 1]) for axis in range(3)]


def _blended(
    table: Array, first: Array, strides: list[int], fractions: Array, slopes: bool
) -> list[Array]:
    """Interpolate a flat (C, nodes) table along the axes with these strides, from nodes `first`."""
    if not strides:
        corner = np.empty((len(table), len(first)), table.dtype)
        for row, taken in zip(table, corner, strict=True):
            row.take(first, out=taken, mode="wrap")
        return [corner.astype(np.float32, copy=False)]
    lows, highs = (
        _blended(table[:, offset:], first, strides[1:], fractions[1:], slopes)
        for offset in (0, strides[0])
    )
    slope = [highs[0] - lows[0]] if slopes else []
    for low, high in zip(lows, highs, strict=True):
        high -= low
        high *= fractions[0]
        high += low
    return [highs[0], *slope, *highs[1:]]


def _blocks(points: Array) -> list[Array]:
    return np.array_split(points, points.shape[1] // BLOCK + 1, axis=1)


def _solved(field: Array, targets: Array) -> Array:
    """Use Newton's method on the points still open, halving each step that did not help."""
    found = targets - interpolated(field, targets)[0]
    todo, trial = np.arange(targets.shape[1]), found.copy()
    least = np.full(len(todo), np.inf)
    for _ in range(NEWTON_STEPS):
        shifts, *columns = interpolated(field, trial, slopes=True)
        gaps = trial + shifts - targets[:, todo]
        errors = np.sqrt(np.einsum("cn,cn->n", gaps, gaps))
        for axis, column in enumerate(columns):
            column[axis] += 1
        best = found[:, todo]
        # A step that has shrunk to nothing lies across a cell's face: go on from the far side.
        better = (errors < least) | (np.abs(trial - best).max(axis=0) < 0.05 * least)
        found[:, todo], least = np.where(better, trial, best), np.where(better, errors, least)
        steps = _divided(columns, gaps.astype(np.float32))
        trial = np.where(better, trial - steps, (trial + best) / 2)
        still = np.flatnonzero(least > TOLERANCE)
        if not len(still):
            break
        todo, trial, least = todo[still], trial[:, still], least[still]
    return found


def _divided(columns: list[Array], vectors: Array) -> Array:
    """Return J⁻¹ v by Cramer's rule, which for many small systems is far quicker than LAPACK."""
    rows = np.array(cofactors(columns))
    determinants = np.einsum("cn,cn->n", rows[0], columns[0])
    return np.asarray(np.einsum("rcn,cn->rn", rows, vectors) / np.maximum(determinants, 1e-6))


def _normal(*others: Array) -> Array:
    """Return the n for which n · a is the determinant of a and the other (dims, ...) columns."""
    if len(others) == 1:
        return np.stack([others[0][1], -others[0][0]])
    b, c = others
    return np.stack([b[axis - 2] * c[axis - 1] - b[axis - 1] * c[axis - 2] for axis in range(3)])
