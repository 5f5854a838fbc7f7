"""Bring an image onto another grid of the same pixels."""

from itertools import product
from typing import Any

import numpy as np

from smmseg.errors import InputError
from smmseg.geometry import Geometry, Placement
from smmseg.image import Array, Image
from smmseg.io.formats.maps.systems import reproject_points
from smmseg.io.raster import rearranged

_TOLERANCE = 0.05  # In pixels, at the grid's corners.
_SPACING_TOLERANCE = 1e-3


def conform(other: Image, geometry: Geometry, name: object = "it") -> Image:
    """Return a mask, prior, truth or second contrast on the grid `geometry`.

    Two grids that state their position must hold the same pixels, in any order of axes and up
    to rounding. If either does not, they must have the same shape. Nothing is resampled.

    Raises:
        InputError: Calls the image `name`, and shows both grids.
    """
    order = _matching_axes(other.geometry, geometry)
    if order is None:
        raise InputError(
            f"{name} is on another grid: {_described(other.geometry)}, where the image has "
            f"{_described(geometry)}; resample it onto the image"
        )
    axes, steps = order
    flips: Any = (..., *(slice(None, None, step) for step in steps))
    return rearranged(
        other, lambda array: array.transpose(0, 1, *(a + 2 for a in axes))[flips], geometry
    )


def _matching_axes(source: Geometry, target: Geometry) -> tuple[list[int], list[int]] | None:
    """Return, for each target axis, the source axis that runs along it and its direction."""
    count = len(target.shape)
    here, there = source.placement, target.placement
    if len(source.shape) != count or (here and there and not _same_system(here, there)):
        return None
    if here and there and here.matrix.shape == there.matrix.shape:
        to_source = np.linalg.solve(here.matrix, there.matrix)
        order = _signed_permutation(to_source, source.shape, target.shape)
        if order or (here.stated and there.stated):
            return order
    measured = source.unit is not None and source.unit == target.unit
    alike = not measured or np.allclose(source.spacing, target.spacing, _SPACING_TOLERANCE, 0)
    return (list(range(count)), [1] * count) if source.shape == target.shape and alike else None


def _same_system(here: Placement, there: Placement) -> bool:
    """Whether coordinates mean the same on two maps, however their systems are spelt."""
    if not (here.crs and there.crs):
        return True
    origin = here.matrix[:2, 2:]
    gap = np.linalg.norm(reproject_points(origin, here.crs, there.crs) - origin)
    return bool(gap <= _TOLERANCE * np.linalg.norm(here.matrix[:2, 0]))


def _signed_permutation(
    to_source: Array, source: tuple[int, ...], target: tuple[int, ...]
) -> tuple[list[int], list[int]] | None:
    """Return the axes and directions that a matrix between indices amounts to, if it does."""
    count = len(target)
    axes = np.abs(to_source[:count, :count]).argmax(axis=0).tolist()
    if len(set(axes)) < count or tuple(source[axis] for axis in axes) != target:
        return None
    steps = np.where(to_source[axes, range(count)] < 0, -1, 1)
    last = np.array(target) - 1
    corners = np.array(list(product((0, 1), repeat=count))) * last
    error = corners @ to_source[:-1, :count].T + to_source[:-1, -1]
    error[:, axes] -= np.where(steps < 0, last - corners, corners)
    return (axes, steps.tolist()) if np.abs(error).max() <= _TOLERANCE else None


def _described(geometry: Geometry) -> str:
    text = " x ".join(map(str, geometry.shape)) + " pixels"
    placement = geometry.placement
    if placement is not None or geometry.unit:
        sizes = " x ".join(f"{size:.6g}" for size in geometry.spacing)
        text += f" of {sizes} {geometry.unit or ('m' if placement and placement.crs else 'units')}"
    if placement is not None:
        first = placement.matrix[:-1, -1]
        last = first + placement.matrix[:-1, : len(geometry.shape)] @ (np.array(geometry.shape) - 1)
        text += f" from {_point(first)} to {_point(last)}"
    return f"{text} in {placement.crs:.60}" if placement and placement.crs else text


def _point(coordinates: Array) -> str:
    return f"({', '.join(f'{round(value, 5) + 0:.9g}' for value in coordinates)})"
