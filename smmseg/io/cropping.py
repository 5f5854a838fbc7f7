"""Cut a part out of an image, keeping its place on the map or in the scanner."""

from collections.abc import Sequence
from dataclasses import replace

from smmseg.image import Image
from smmseg.io.headers import TiffHeader
from smmseg.io.raster import rearranged


def crop(image: Image, box: Sequence[slice]) -> Image:
    """Return the pixels in a box of one slice for each axis, still at their place in the world."""
    grid = image.geometry
    spans = [range(size)[part] for size, part in zip(grid.shape, box, strict=True)]
    start = [span.start for span in spans]
    world, header = grid.world, grid.header
    if world is not None:
        world = world.copy()
        world[:, 3] += world[:, : len(start)] @ start
    if isinstance(header, TiffHeader):
        header = header.starting_at(*start[-2:])
    part = replace(grid, shape=tuple(map(len, spans)), world=world, header=header)
    return rearranged(image, lambda array: array[:, :, *box], part)
