"""An image as the rest of the package sees it: values, a validity mask and geometry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.metadata import Metadata

Array = NDArray[Any]
Mask = NDArray[np.bool_]

LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601


@dataclass(frozen=True, eq=False)
class Image:
    """Pixel values with their validity and geometry.

    Attributes:
        values: Shape (channels, *grid), in the data type that they came in.
        geometry: The grid.
        valid: Shape grid, False where there is no data; None when every pixel counts. Values
            at invalid pixels are arbitrary, and may be NaN.
        colour: Whether the channels are red, green and blue.
        metadata: What its file said about the values, so that outputs can say it too.
    """

    values: Array
    geometry: Geometry
    valid: Mask | None = None
    colour: bool = False
    metadata: Metadata = field(default_factory=Metadata)

    @classmethod
    def from_array(
        cls,
        array: ArrayLike,
        *,
        channel_axis: int | None = None,
        spacing: Sequence[float] | None = None,
        world: ArrayLike | None = None,
        colour: bool = False,
    ) -> Image:
        """Wrap a 2-D or 3-D array. NaN, infinite and masked (`numpy.ma`) pixels are invalid.

        Args:
            array: The pixels.
            channel_axis: The axis that holds channels, if one does.
            spacing: The pixel size along each grid axis. The default is 1, or that of `world`.
            world: For a volume, the (4, 4) matrix from array indices to RAS millimetres.
            colour: Whether the three channels are red, green and blue, rather than contrasts or
                bands. Only colours are converted to luma or CIELAB, and ordered by brightness.

        Examples:
            >>> photo = Image.from_array(np.zeros((4, 6, 3)), channel_axis=-1, colour=True)
            >>> photo.values.shape, photo.geometry.shape
            ((3, 4, 6), (4, 6))
        """
        array = np.asanyarray(array)
        if array.dtype.kind not in "buif":
            raise InputError(
                f"pixels must be real numbers, not {array.dtype}; read_image opens files"
            )
        if channel_axis is not None and not -array.ndim <= channel_axis < array.ndim:
            raise InputError(f"an array of shape {array.shape} has no axis {channel_axis}")
        stacked = array[None] if channel_axis is None else np.moveaxis(array, channel_axis, 0)
        values, grid = np.asarray(stacked), stacked.shape[1:]
        if len(grid) not in (2, 3) or not values.size:
            raise InputError(f"an image needs a 2-D or 3-D grid of pixels, not shape {array.shape}")
        if colour and len(values) != 3:
            raise InputError(f"colours need three channels, not {len(values)}; drop any alpha")
        matrix = None if world is None else np.asarray(world, float)
        if matrix is not None and matrix.shape != (4, 4):
            raise InputError(f"`world` must be a 4x4 matrix, not shape {matrix.shape}")
        if spacing is None:
            sizes = np.ones(3) if matrix is None else np.linalg.norm(matrix[:3, :3], axis=0)
            spacing = sizes[: len(grid)].tolist()
        if len(spacing) != len(grid) or not all(0 < size < np.inf for size in spacing):
            raise InputError(f"spacing must be {len(grid)} positive numbers, not {spacing}")
        unit = None if matrix is None else "mm"
        geometry = Geometry(grid, tuple(map(float, spacing)), unit, matrix)
        image = cls(values, geometry, colour=colour)
        if hasattr(stacked, "mask"):
            image = image.masked(~np.ma.getmaskarray(stacked).any(axis=0))
        return image.finite()

    def masked(self, mask: Image | ArrayLike | None) -> Image:
        """Return the image with only the nonzero pixels of `mask` left valid."""
        if mask is None:
            return self
        keep = plain(mask)
        keep = (np.nan_to_num(keep) if keep.dtype.kind == "f" else keep).astype(bool, copy=False)
        if keep.shape != self.geometry.shape:
            raise InputError(f"the mask has shape {keep.shape}, the image {self.geometry.shape}")
        if keep.all():
            return self
        return replace(self, valid=keep if self.valid is None else keep & self.valid)

    def cropped(self, box: Sequence[slice]) -> Image:
        """Return the pixels in one slice for each axis, still at their place in the world."""
        valid = None if self.valid is None else self.valid[*box]
        geometry = self.geometry.cropped(box)
        return replace(self, values=self.values[:, *box], geometry=geometry, valid=valid)

    def finite(self) -> Image:
        """Return the image with NaN and infinite pixels invalid."""
        if self.values.dtype.kind != "f":
            return self
        return self.masked(np.isfinite(self.values).all(axis=0))

    def gray(self) -> Image:
        """Return one channel: the luma of a colour image, otherwise the mean of the channels."""
        channels = len(self.values)
        if channels == 1:
            return self
        weights = np.array(LUMA if self.colour else [1 / channels] * channels, np.float32)
        values = np.einsum("c,c...->...", weights, self.values)[None]
        return replace(self, values=values, colour=False, metadata=Metadata())


def plain(grid: Image | ArrayLike) -> Array:
    """Return a mask or a label map as a bare array, also if it is an `Image` of one channel.

    The masked entries of a masked array are 0.
    """
    if not isinstance(grid, Image):
        return np.asarray(np.ma.filled(grid, 0) if hasattr(grid, "mask") else grid)
    if len(grid.values) != 1:
        raise InputError(f"a mask or label map has one channel, not {len(grid.values)}")
    return np.asarray(grid.values[0])


def as_image(
    image: Image | ArrayLike, channel_axis: int | None = None, colour: bool = False
) -> Image:
    """Return an `Image` as it is, and wrap an array. See `Image.from_array`."""
    if isinstance(image, Image):
        image.geometry.check_holds(image.values.shape[1:], "the image")
        return image
    array = np.asanyarray(image)
    if channel_axis is None and array.shape[3:] == (1,):  # As many NIfTI files have it.
        array = array[..., 0]
    if channel_axis is None and array.ndim == 3 and array.shape[-1] in (3, 4):
        raise InputError(
            f"an array of shape {array.shape} may be a colour picture or a volume: pass "
            "channel_axis=-1 for a picture, or Image.from_array(array) for a volume"
        )
    return Image.from_array(array, channel_axis=channel_axis, colour=colour)
