"""From the pixels of one georeferenced grid to those of another, across coordinate systems."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.io.formats.maps.systems import reproject_points, same_crs
from smmseg.transforms import Transform, resample
from smmseg.transforms.matrices import affine, magnification
from smmseg.transforms.resampling import covered
from smmseg.transforms.sampler import Sampler
from smmseg.transforms.windows import lattice, shared_points

TOLERANCE = 0.002  # In pixels: how far the interpolation of a projection may stray from it.
CELLS = 16, 64  # Along each side of the lattices that are tried.


class Reprojection(Transform):
    """The map between the points of two grids in different coordinate systems.

    Attributes:
        matrix: The nearest affine map where the grids overlap.
    """

    is_matrix = False
    start: Geometry
    end: Geometry

    def __init__(self, start: Geometry, end: Geometry, matrix: Array | None = None) -> None:
        object.__setattr__(self, "start", start)
        object.__setattr__(self, "end", end)
        super().__init__(np.eye(3) if matrix is None else matrix)
        if matrix is None:
            super().__init__(self._nearest_affine())

    def map(self, coordinates: Array) -> Array:
        """Map points. As in GDAL's warper, many are interpolated between a few exact ones."""
        flat = coordinates.reshape(2, -1)
        low, size = flat.min(axis=1, keepdims=True), np.ptp(flat, axis=1, keepdims=True)
        for cells in CELLS:
            if flat.shape[1] < 4 * (cells + 1) ** 2 or not np.isfinite(size).all():
                break
            step, nodes = np.maximum(size, 1) / cells, np.indices((cells + 1,) * 2)
            exact = self._exact(low + step * nodes.reshape(2, -1)).reshape(nodes.shape)
            bend = np.max([np.abs(np.diff(exact, 2, axis)).max() for axis in (1, 2)])
            if bend / 8 < TOLERANCE:
                return Sampler(exact).linear((flat - low) / step)[0].reshape(coordinates.shape)
        return self._exact(flat).reshape(coordinates.shape)

    def jacobian(self, points: ArrayLike) -> Array:
        points = np.asarray(points, float)
        return np.stack([self(points + half) - self(points - half) for half in np.eye(2) / 2], -1)

    def inverse(self) -> Transform:
        return Reprojection(self.end, self.start, np.linalg.inv(self.matrix))

    def _exact(self, points: Array) -> Array:
        """Return (2, N) points of the other grid, NaN where its system does not reach."""
        known, found = np.isfinite(points).all(axis=0), np.full(points.shape, np.nan)
        on_map = to_map(self.start).map(points[:, known])
        found[:, known] = reproject_points(on_map, crs_of(self.start), crs_of(self.end))
        return to_map(self.end).inverse().map(np.where(np.isfinite(found), found, np.nan))

    def _nearest_affine(self) -> Array:
        for points in (shared_points(self, self.start, self.end), lattice(self.start)):
            moved = self._exact(points)
            known = np.isfinite(moved).all(axis=0)
            rows = np.column_stack([points.T, np.ones(points.shape[1])])[known]
            solution, _, rank, _ = np.linalg.lstsq(rows, moved.T[known])
            if rank == 3:
                return np.vstack([solution.T, [0, 0, 1]])
        return np.eye(3)


def to_map(grid: Geometry) -> Transform:
    """Return the transform from the points of a georeferenced grid to its map coordinates."""
    assert grid.placement
    return Transform(grid.placement.matrix @ grid.index_to_point.T)


def crs_of(grid: Geometry) -> str | None:
    """Return the name of a grid's coordinate system, if it is known."""
    return grid.placement.crs if grid.placement else None


def by_map(start: Geometry, end: Geometry) -> Transform:
    """Return the transform between the points of two grids that their georeferencing gives.

    A grid that names no coordinate system is taken to be in the other's.
    """
    ours, theirs = crs_of(start), crs_of(end)
    if ours and theirs and not same_crs(ours, theirs):
        return Reprojection(start, end)
    return Transform(np.linalg.solve(to_map(end).matrix, to_map(start).matrix).round(12))


def onto_map(image: Image, grid: Geometry, name: object = "it") -> Image:
    """Return a georeferenced image on another grid of the map, invalid where it does not reach.

    A coarser image is interpolated linearly, and a finer one is averaged over each pixel.

    Raises:
        InputError: The two do not overlap. The message calls the image `name`.
    """
    transform = by_map(grid, image.geometry)
    if not shared_points(transform, grid, image.geometry).size:
        raise InputError(f"{name} lies elsewhere on the map, and does not overlap the image")
    samples = max(1, round(magnification(transform.matrix)))
    precision = np.result_type(image.values, np.float32)
    image = replace(image, values=image.values.astype(precision, copy=False))
    total, count = np.zeros((len(image.values), *grid.shape), precision), np.zeros(grid.shape, "f4")
    for shift in product((np.arange(samples) + 0.5) / samples - 0.5, repeat=2):
        moved = resample(image, transform @ Transform(affine(np.eye(2), np.array(shift))), grid)
        total += moved.values
        count += covered(moved)
    means = replace(image, values=total / np.maximum(count, 1), geometry=grid, valid=None)
    return means.masked(2 * count >= samples**2)
