"""What a picture says about where its objects end: fields for the region merger to average."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np

from smmseg.image import Array, Image, Mask
from smmseg.intensity.scaling import Scaling
from smmseg.mixture import Window
from smmseg.parallel import thread_map
from smmseg.segmentation.prepare.colour import in_colour_space
from smmseg.segmentation.prepare.sampling import scattered, take

# Each σ is in pixels of a picture whose longest side is SIDE, and grows with a larger one.
SIDE = 480
FINE, MEDIUM, COARSE = 0.5, 4, 8
FLAT = 0.02  # A gradient below this, in standard deviations per pixel, is noise.


@dataclass(frozen=True, eq=False)
class Field:
    """Values of shape (..., *blocks), each of which holds for a block of so many pixels a side."""

    values: Array
    blocks: tuple[int, ...]

    def at(self, positions: Sequence[Array]) -> Array:
        """Return the values at pixels, whose indices are given axis by axis."""
        shape = self.values.shape[-len(self.blocks) :]
        flat: Array = np.array(0)
        for at, block, size in zip(positions, self.blocks, shape, strict=True):
            flat = flat * size + at // block
        return np.take(self.values.reshape(*self.values.shape[: -len(shape)], -1), flat, axis=-1)


@dataclass(frozen=True, eq=False)
class Cues:
    """Fields over the image.

    Attributes:
        grain: With axes² channels: the fine structure tensor, scaled to a trace of about 1
            wherever the picture is not flat. Its mean over a region describes the texture.
        sharpness: The fine gradient over its coarse mean: high on an outline, but not within
            a texture or a blur.
        contrast: The gradient at a medium scale.
        class_change: The gradient of the classes' local shares at a coarse scale.
    """

    grain: Field
    sharpness: Field
    contrast: Field
    class_change: Field

    @classmethod
    def of(cls, class_map: Array, image: Image) -> Self:
        """Measure the image where the class map is not 0."""
        inside = class_map > 0
        values = _standardised(image, inside)
        fine, medium, coarse = (
            Scale.of(sigma, inside, image.geometry.spacing) for sigma in (FINE, MEDIUM, COARSE)
        )
        slopes = (
            np.stack(thread_map(lambda channel: fine.gradient(fine.mean(channel)), values)) / FINE
        )
        contrast = medium.steepness(thread_map(medium.mean, values))
        del values
        tensor = np.einsum("ci...,cj...->ij...", slopes, slopes)
        energy = np.trace(tensor)
        grain = (tensor / (energy + FLAT**2)).reshape(-1, *energy.shape)
        edges = Field(np.sqrt(energy), fine.blocks)
        usual = Field(coarse.mean(fine.enlarged(edges.values)) + FLAT, coarse.blocks)
        corners = np.ix_(
            *(np.arange(n) * block for n, block in zip(energy.shape, fine.blocks, strict=True))
        )
        # After a square root, the distance between shares is Hellinger's.
        shares = thread_map(
            lambda k: np.sqrt(coarse.mean(class_map == k + 1) + 0.01), range(class_map.max())
        )
        return cls(
            Field(grain, fine.blocks),
            Field(edges.values / usual.at(corners), fine.blocks),
            contrast,
            coarse.steepness(shares),
        )


@dataclass(frozen=True, eq=False)
class Scale:
    """Gaussian smoothing within a mask, worked on blocks of about σ/2 so that any σ is quick.

    Attributes:
        inside: Shape grid: the pixels that count.
        blocks: The size of a block along each axis, in pixels.
        sigmas: σ along each axis, in blocks.
    """

    inside: Mask
    blocks: tuple[int, ...]
    sigmas: tuple[float, ...]

    @classmethod
    def of(cls, sigma: float, inside: Mask, spacing: tuple[float, ...]) -> Self:
        """Fit a σ that is stated for a picture of SIDE pixels to this grid."""
        unit = max(np.multiply(inside.shape, spacing).max() / SIDE, min(spacing))
        pixels = sigma * unit / np.array(spacing)
        blocks = np.maximum(np.rint(pixels / 2), 1).astype(int)
        return cls(inside, tuple(blocks.tolist()), tuple((pixels / blocks).tolist()))

    def mean(self, field: Array) -> Array:
        """Return the local mean of a field on the grid, block by block."""
        return np.asarray(self._sum(field * self.inside) / self._weight)

    def gradient(self, field: Array) -> Array:
        """Return the (axes, *blocks) change per σ of a field on the blocks."""
        slopes = np.zeros((field.ndim, *field.shape), np.float32)
        for axis, sigma in enumerate(self.sigmas):
            if field.shape[axis] > 1:
                slopes[axis] = np.gradient(field, 1 / sigma, axis=axis)
        return slopes

    def steepness(self, fields: Iterable[Array]) -> Field:
        """Return the length of the joint gradient of fields on the blocks."""
        squares = sum(np.square(self.gradient(field)).sum(axis=0) for field in fields)
        return Field(np.sqrt(squares), self.blocks)

    def enlarged(self, fields: Array) -> Array:
        """Return (..., *blocks) fields on the grid."""
        for axis in range(-1, -1 - len(self.blocks), -1):
            fields = fields.take(np.arange(self.inside.shape[axis]) // self.blocks[axis], axis)
        return fields

    @cached_property
    def _weight(self) -> Array:
        return np.asarray(np.maximum(self._sum(self.inside), 1e-20))

    def _sum(self, field: Array) -> Array:
        for axis, block in enumerate(self.blocks):
            lines = field.swapaxes(0, axis)
            total = lines[::block].astype(np.float32)
            for offset in range(1, block):
                total[: len(lines[offset::block])] += lines[offset::block]
            field = total.swapaxes(0, axis)
        return Window.gaussian(self.sigmas, ceil(2.5 * max(self.sigmas))).sum(field)


def _standardised(image: Image, inside: Mask) -> Array:
    """Return the channels, in CIELAB if they are colours, with a total variance of about 1."""
    values = in_colour_space(image, "lab").values
    points = take(values, scattered(inside.shape, inside, 10_000))
    scaling = Scaling.of(points, common_spread=image.colour)
    return replace(scaling, spread=scaling.spread * len(values) ** 0.5).standardised(values, inside)
