"""The image of a job, with its other contrasts and its mask, whole or a box at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Self

import numpy as np

from smmseg import io
from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.io.failures import naming_the_file
from smmseg.io.limits import Budget
from smmseg.io.raster import filled
from smmseg.segmentation import atlas_priors
from smmseg.segmentation.api import working_bytes
from smmseg.segmentation.prepare.excerpt import Excerpt, excerpted, is_large
from smmseg.settings import SegmentSettings
from smmseg.tiling import Box
from smmseg.workflows.segment.request import Job
from smmseg.workflows.segment.series import alongside


@dataclass(frozen=True)
class Inputs:
    """The open files of a job. They can be sent to another process."""

    job: Job
    image: io.Source
    channels: Sequence[io.Source]

    @classmethod
    def of(cls, job: Job) -> Self:
        """Open the files, decoding only those that cannot be read in parts."""
        image, settings = io.open_image(job.image), job.request.settings
        if image.layout.frames > 1 and (job.request.bias_field or settings.regions or job.priors):
            raise InputError(
                f"{job.image}: a time series takes no bias field, regions, priors or atlas; "
                "leave them out, or save each frame as a file"
            )
        return cls(job, image, list(map(io.open_image, job.channels)))

    @property
    def geometry(self) -> Geometry:
        """The grid of one frame."""
        return self.image.geometry

    @property
    def layout(self) -> io.Layout:
        """The layout of the image with all its contrasts."""
        sources = self.image, *self.channels
        return replace(self.image.layout, channels=sum(each.layout.channels for each in sources))

    def in_blocks(self) -> "BlockReader | None":
        """Return a reader of boxes, if the image is large and the job needs no more at once."""
        settings, layout = self.job.request.order.used, self.image.layout
        whole = self.job.priors or settings.regions or settings.tissues or layout.frames > 1
        # CIELAB takes white from the peak of floats, which a block does not know.
        whole = whole or (settings.color_space == "lab" and np.dtype(layout.dtype).kind == "f")
        if whole or not self.image.chunks or not is_large(self.geometry.shape):
            return None
        masks = [io.open_image(path) for path in self.job.masks]
        if any(each.geometry.shape != self.geometry.shape for each in (*self.channels, *masks)):
            return None
        return BlockReader(self.image, self.channels, masks)

    def frames(self) -> list[Image]:
        """Read each frame whole, refusing a job that would not fit in memory."""
        request, layout = self.job.request, self.layout
        fields = request.probabilities + request.fractions + bool(self.job.priors)
        pixels = layout.frames * prod(self.geometry.shape)
        needed = working_bytes(request.order.used, pixels, layout.channels, fields)
        with naming_the_file(self.job.image):
            budget = Budget(needed / pixels, series=True)
            budget.admit(layout.frames, layout.channels, self.geometry.shape, layout.dtype)
        frames = _frames(self.image)
        others = [alongside(frames, _frames(source), source.path) for source in self.channels]
        masks = [self._conformed(io.read_mask(path), path) for path in self.job.masks]
        return [_joined(parts, masks) for parts in zip(frames, *others, strict=True)]

    def priors(self) -> Array | None:
        """Read the spatial priors, or make them from an atlas."""
        if not self.job.priors:
            return None
        if self.job.request.atlas:
            return atlas_priors([self._conformed(io.read_labels(p), p) for p in self.job.priors])
        return np.concatenate(
            [filled(self._conformed(io.read_image(p), p)) for p in self.job.priors]
        )

    def _conformed(self, image: Image, path: Path) -> Image:
        return io.conform(image, self.geometry, path)


@dataclass(frozen=True)
class BlockReader:
    """Reads the same box of a large image, its other contrasts and its mask."""

    image: io.Source
    channels: Sequence[io.Source]
    masks: Sequence[io.Source]

    def read(self, box: Box) -> Image:
        """Return the pixels in a box."""
        part = self.image.read(box)
        channels, masks = (
            [io.conform(source.read(box), part.geometry, source.path) for source in sources]
            for sources in (self.channels, self.masks)
        )
        return _joined([part, *channels], [np.asarray(filled(mask).any(axis=0)) for mask in masks])

    def excerpt(self, settings: SegmentSettings) -> tuple[Excerpt, Image]:
        """Return the part that stands for the image."""
        channels = sum(each.layout.channels for each in (self.image, *self.channels))
        return excerpted(self.image.geometry, channels, self._parts, settings)

    def _parts(self) -> Iterator[tuple[Box, Image]]:
        return ((box, self.read(box)) for box in self.image.boxes())


def _frames(source: io.Source) -> list[Image]:
    return [source.read(frame=frame) for frame in range(source.layout.frames)]


def _joined(parts: Sequence[Image], masks: Sequence[Image | Array]) -> Image:
    """Return contrasts as the channels of one image, valid where all are and within the masks."""
    image = parts[0]
    if len(parts) > 1:
        image = Image(np.concatenate([part.values for part in parts]), image.geometry, image.valid)
    for mask in (*(part.valid for part in parts[1:]), *masks):
        image = image.masked(mask)
    return image
