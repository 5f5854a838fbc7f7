"""An image at any resolution, placed in physical space.

Fits happen in physical space, where a rotation is a rotation whatever the shape of the pixels. A
pose is the homogeneous matrix from the space that an ensemble shares to one image's own.
"""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smmseg.bounding_box import BoundingBox
from smmseg.image import Array, Image, Mask
from smmseg.mixture import Window
from smmseg.registration.preprocess.values import filled, standardised
from smmseg.transforms.matrices import affine, is_affine, magnification, mapped, pulled_back
from smmseg.transforms.spline import shifted_spline, spline

SHORTEST = 8  # No axis of a level is shorter than this.
TEXTURE_LEVEL = 2  # The halvings from which `by_texture` differs.
WELL_KNOWN = 0.75  # A pixel is usable with this share of the usual number of valid neighbours.


@dataclass(frozen=True, eq=False)
class Level:
    """One resolution of an image.

    Attributes:
        values: Shape grid, finite everywhere.
        usable: Shape grid, False in and beside holes. None when there are none.
        to_space: The homogeneous matrix from array indices to physical space.
        margins: The padding at both ends of each axis. Only axes too thin to halve have any.
    """

    values: Array
    usable: Mask | None
    to_space: Array
    margins: Array

    @cached_property
    def to_index(self) -> Array:
        """The inverse of `to_space`."""
        return np.linalg.inv(self.to_space)

    @cached_property
    def shape(self) -> Array:
        """The shape of the grid, as an array."""
        return np.array(self.values.shape)

    @cached_property
    def spacing(self) -> Array:
        """The physical distance between pixels along each array axis."""
        return np.asarray(np.linalg.norm(self.to_space[:-1, :-1], axis=0))

    @cached_property
    def span(self) -> Array:
        """The lowest and the highest indices at which samples can be valid, shape (2, dims)."""
        low = np.maximum(self.margins - 0.5, 1)
        return np.array([low, self.shape - 1 - low])

    def sample(self, pose: Array, points: Array) -> tuple[Array, Array, Mask]:
        """Return values (N,), gradients (dims, N) and validity (N,) at shared (dims, N) points."""
        matrix = self.to_index @ pose
        indices = mapped(matrix, points)
        found = spline(self.values, indices)
        return found[0], pulled_back(matrix, points, found[1:]), self._holds(indices)

    def read(self, to_space: Array, offset: float, gain: float, out: Array, valid: Mask) -> None:
        """Fill a grid with (value − offset) × gain, or 0, given the matrix from its indices."""
        matrix = self.to_index @ to_space
        shift = matrix[:-1, -1]
        if np.abs(matrix - affine(np.eye(len(shift)), shift)).max() > 1e-9:
            indices = mapped(matrix, np.indices(out.shape, float).reshape(len(shift), -1))
            valid[...] = self._holds(indices).reshape(out.shape)
            values = spline(self.values, indices, slopes=False).reshape(out.shape)
            np.multiply(values - offset, valid * np.float32(gain), out=out)
            return
        box, values = shifted_spline(self.values, shift, out.shape, offset, gain)
        out[...], valid[...] = 0, False
        out[box], valid[box] = values, True
        if self.usable is not None:
            nearest = np.rint(shift).astype(int)
            valid[box] = self.usable[
                *(slice(s.start + k, s.stop + k) for s, k in zip(box, nearest, strict=True))
            ]
            out *= valid

    def covers(self, pose: Array, points: Array) -> Mask:
        """Return whether `sample` would be valid at each of the shared (dims, N) points."""
        return self._holds(mapped(self.to_index @ pose, points))

    def edges_at(self, pose: Array, points: Array) -> Array:
        """Return the size of the gradient around each of the shared (dims, N) points."""
        return self.edges.take(self._nearest(mapped(self.to_index @ pose, points)))

    def halved(self, axes: Array) -> Level:
        """Return the level with half the pixels along the axes marked True."""
        factors = np.where(axes, 2, 1)
        to_space = self.to_space @ affine(np.diag(factors), (factors - 1) / 2)
        if self.usable is None:
            return Level(_halved(self.values, axes), None, to_space, self.margins)
        weights = _halved(self.usable, axes)
        means = _halved(self.values * self.usable, axes) / np.maximum(weights, 1e-12)
        usable = weights >= 0.5 * weights.max()
        return Level(filled(means, weights > 0)[0], usable, to_space, self.margins)

    @cached_property
    def edges(self) -> Array:
        """The size of the gradient around each pixel."""
        slopes = np.gradient(self.values.astype(np.float32, copy=False))
        energy = sum(slope * slope for slope in slopes)
        known = energy if self.usable is None else energy * self.usable
        return np.sqrt(Window(((0.3,),) * len(slopes)).sum(np.asarray(known)))

    def _holds(self, indices: Array) -> Mask:
        low, high = self.span[..., None]
        inside: Mask = np.logical_and.reduce((indices >= low) & (indices <= high))
        return inside if self.usable is None else inside & self.usable.take(self._nearest(indices))

    def _nearest(self, indices: Array) -> Array:
        whole = tuple((indices + 0.5).astype(np.intp))
        return np.asarray(np.ravel_multi_index(whole, self.values.shape, mode="clip"))


def _halved(values: Array, axes: Array) -> Array:
    """Filter with (1, 3, 3, 1) / 8 and keep every second pixel, along each marked axis."""
    for axis in np.flatnonzero(axes):
        lines = values.swapaxes(0, axis)
        even, odd = lines[:-1:2], lines[1::2]
        total = np.add(even, odd, dtype=np.float32)
        total *= 3
        total[1:] += odd[:-1]
        total[:-1] += even[1:]
        total[0] += even[0]
        total[-1] += odd[-1]
        total *= 1 / 8
        values = total.swapaxes(0, axis)
    return np.ascontiguousarray(values)


class Pyramid:
    """The levels of one image, each made when it is first needed.

    Attributes:
        finest: The image itself, cropped to its valid pixels.
        centre: The physical centre of `finest`.
        volume: The physical area or volume of its usable pixels.
        blank: Whether there is nothing in it to register.
    """

    def __init__(self, image: Image, space: Array) -> None:
        """Prepare an image, given the matrix from its points to physical space."""
        to_space = space @ image.geometry.index_to_point
        self.finest = finest = _finest_level(image, to_space)
        self.dims = len(finest.shape)
        self.centre = mapped(finest.to_space, (finest.shape - 1) / 2)
        known = finest.values if finest.usable is None else finest.values[finest.usable]
        unpadded = np.prod(1 - 2 * finest.margins / finest.shape)
        self.volume = known.size * unpadded * magnification(to_space) ** self.dims
        self.blank = not known.size or bool(known.min() == known.max())
        self._most_halvings = np.log2(finest.shape / SHORTEST).astype(int)
        self._levels = {(0,) * self.dims: finest}
        self._textured = False

    def level(self, pixel: float, pose: Array | None = None) -> Level:
        """Return the level whose pixels are nearest in size to `pixel`, seen through a pose."""
        own = pixel if pose is None else pixel * self.zoom(pose)
        halvings = np.rint(np.log2(own / self.finest.spacing)).astype(int)
        return self._level(np.minimum(np.maximum(halvings, 0), self._most_halvings))

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The mean of a thumbnail, and 1 / its standard deviation."""
        level = self._level(np.maximum(self._most_halvings - 3, 0))
        values = level.values if level.usable is None else level.values[level.usable]
        return float(values.mean()), 1 / (float(values.std()) or 1)

    def zoom(self, pose: Array) -> float:
        """Return the length at the image's centre that a pose makes of one in the shared space."""
        if is_affine(pose):
            return magnification(pose)
        return 1 / magnification(np.linalg.solve(pose, affine(np.eye(self.dims), self.centre)))

    def by_texture(self) -> Pyramid:
        """Return the pyramid whose coarse levels hold the density of edges, not mean intensity.

        In a large scene of fine grain, unlike bands can have unrelated means. Their edges still
        crowd in the same places.
        """
        textured = copy(self)
        textured._levels, textured._textured = {(0,) * self.dims: self.finest}, True
        return textured

    def fingerprint(self) -> float:
        """Return a number that tells images apart whatever their units: a thumbnail's skewness."""
        values = self._level(self._most_halvings).values.astype(float)
        return float(np.mean((values - values.mean()) ** 3) / (values.std() ** 3 + 1e-300))

    def _level(self, halvings: Array) -> Level:
        key = tuple(halvings.tolist())
        if key not in self._levels:
            finer = self._level(np.maximum(halvings - 1, 0))
            if self._textured and max(key) == TEXTURE_LEVEL:
                finer = replace(finer, values=finer.edges)
            self._levels[key] = finer.halved(halvings > 0)
        return self._levels[key]


def _finest_level(image: Image, to_space: Array) -> Level:
    """Return an image in grey, cropped to its valid pixels, and padded if it is thin."""
    if image.valid is not None and not image.valid.any():
        image = Image.from_array(np.zeros((1,) * image.valid.ndim))
    crop = BoundingBox.of(image)
    values = crop.apply(image.gray().values[0])
    valid = None if image.valid is None else crop.apply(image.valid)
    valid = None if valid is None or valid.all() else valid
    to_space = to_space[:, [*crop.axes, -1]]
    corner = np.array([crop.box[axis].start for axis in crop.axes])
    (values, valid), usable = standardised(values, valid), None
    if valid is not None:
        values, support = filled(values, valid)
        usable = support > WELL_KNOWN * support.mean(where=valid)
    margins = np.maximum(SHORTEST + 1 - np.array(values.shape), 0) // 2
    if margins.any():  # Slopes run on into the padding, or all thin images would share its edge.
        values = np.pad(values.astype(np.float32), margins[:, None], "reflect", reflect_type="odd")
        usable = None if usable is None else np.pad(usable, margins[:, None], "edge")
    return Level(values, usable, to_space @ affine(np.eye(values.ndim), corner - margins), margins)
