"""The ground that each image covers: which images meet, and which part of each matters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Self

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array, Mask
from smmseg.io import metres_per_unit
from smmseg.io.records.transforms import MapShift
from smmseg.io.reprojection import crs_of, to_map
from smmseg.transforms import Transform, resample
from smmseg.transforms.matrices import affine, magnification
from smmseg.transforms.windows import box_around, from_part, lattice, shared_points
from smmseg.workflows.apply.contents import View, is_large
from smmseg.workflows.register.inputs.members import Ensemble, Member

REACH = 0.5  # How far beyond another image, in its own sizes, an image is still looked at.
WORTH_CUTTING = 4  # An image is cut to that part if it has so many times the pixels.


@dataclass(frozen=True, eq=False)
class Footprints:
    """The box around each image, in the points of the reference.

    Attributes:
        lows: Shape (images, 2). Infinite, as are `highs`, for an image that could be anywhere.
    """

    lows: Array
    highs: Array

    @classmethod
    def of(cls, ensemble: Ensemble, positions: Mapping[int, Transform]) -> Self:
        """Return the footprints, given the maps to those images whose position is known."""

        @cache
        def ends(position: Transform, own: Geometry) -> Array:
            outline = position.inverse().map(lattice(own))
            points = np.hstack([outline, shared_points(position, ensemble.grid, own)])
            points = points[:, np.isfinite(points).all(axis=0)]
            return np.array([points.min(axis=1, initial=np.inf), points.max(1, initial=-np.inf)])

        anywhere = np.full((2, 2), np.inf) * [[-1], [1]]
        members = enumerate(ensemble.members)
        boxes = [ends(positions[i], m.geometry) if i in positions else anywhere for i, m in members]
        return cls(*np.swapaxes(boxes, 0, 1))

    def meeting(self, image: int) -> Mask:
        """Return which other images overlap one."""
        meet = ((self.lows < self.highs[image]) & (self.highs > self.lows[image])).all(axis=1)
        meet[image] = False
        return np.asarray(meet)

    def joined_to(self, image: int, among: set[int]) -> set[int]:
        """Return the images to which a chain of overlaps leads, as it does across a mosaic."""
        joined, waiting = {image}, [image]
        while waiting and joined != among:
            reached = among.intersection(np.flatnonzero(self.meeting(waiting.pop())).tolist())
            waiting += reached - joined
            joined |= reached
        return joined

    def gap(self, image: int, other: int) -> Array:
        """Return how far two images are apart along each axis."""
        lows, highs = self.lows[[image, other]], self.highs[[image, other]]
        return np.asarray((lows.max(axis=0) - highs.min(axis=0)).clip(0))

    def wanted(self, image: int) -> tuple[Array, Array]:
        """Return the ends of the part of an image that is near those which it meets."""
        lows, highs = self.lows[self.meeting(image)], self.highs[self.meeting(image)]
        low = (lows - REACH * (highs - lows)).min(axis=0)
        high = (highs + REACH * (highs - lows)).max(axis=0)
        return np.maximum(low, self.lows[image]), np.minimum(high, self.highs[image])


def view_on_map(
    member: Member, position: Transform, grid: Geometry, ends: tuple[Array, Array]
) -> View:
    """Return the part of an image between two points of the reference, in that one's system."""
    low, high = ends
    own, inside = member.geometry, np.array([*product(*np.linspace(low, high, 9).T)]).T
    box = box_around(position.map(inside), own, margin=2)
    part = own.cropped(box)
    if is_large(part) or WORTH_CUTTING * np.prod(part.shape) > np.prod(own.shape):
        view = member.view
    else:
        view = View(member.file.contents.read(member.index, box), from_part(own, box))
    if position.is_matrix:
        return view
    pixel = view.step / magnification(position.matrix)  # Its own, in those of the reference.
    shape = np.floor((high - low) / pixel).astype(int)[::-1] + 1
    onto = Geometry(tuple(shape.tolist()), tuple(size * pixel for size in grid.spacing))
    to_file = position @ Transform(affine(pixel * np.eye(2), low))
    image = replace(view.image, values=view.image.values.astype(np.float32))
    return View(resample(image, view.to_file.inverse() @ to_file, onto), to_file, view.step)


def map_shift(position: Transform, found: Transform, grid: Geometry, own: Geometry) -> MapShift:
    """Return how far an image's georeferencing was out, given where the fit has put it."""
    shared = shared_points(found, grid, own)
    middle = (shared if shared.size else lattice(grid)).mean(axis=1)
    stated = position.inverse()(found(middle))
    there, here = to_map(grid)([middle, stated])
    metres = (there - here) * metres_per_unit(crs_of(grid), there[1])
    right, down, east, north = (np.nan_to_num([*middle - stated, *metres]).round(3) + 0).tolist()
    return MapShift((right, down), (east, north))
