"""Cut a grid into boxes that follow the tiles in which a file stores it."""

from collections.abc import Sequence
from itertools import product
from math import prod

from smmseg.io.raster import Layout
from smmseg.tiling import CHUNKS, Box

_VALUES = 2**23  # In a box of the default size, over all frames and channels.


def boxes(layout: Layout, chunks: tuple[int, ...] | None, pixels: int | None = None) -> list[Box]:
    """Return boxes of whole chunks, of at most about `pixels` each and as near to cubes as can be.

    Examples:
        >>> from smmseg.geometry import Geometry
        >>> boxes(Layout(Geometry((5, 8), (1, 1)), 1, "u1"), (4, 4), pixels=32)
        [(slice(0, 5, None), slice(0, 4, None)), (slice(0, 5, None), slice(4, 8, None))]
    """
    grid = layout.geometry.shape
    pixels = pixels or _VALUES // (layout.frames * layout.channels)
    sides = [min(side, size) for side, size in zip(chunks or (1,) * len(grid), grid, strict=True)]
    while growing := [axis for axis, size in enumerate(grid) if sides[axis] < size]:
        if 2 * prod(sides) > pixels:
            break
        axis = min(growing, key=sides.__getitem__)
        sides[axis] = min(2 * sides[axis], grid[axis])
    spans = [
        [slice(start, min(start + side, size)) for start in range(0, size, side)]
        for side, size in zip(sides, grid, strict=True)
    ]
    return list(product(*spans))


def bounded(box: Sequence[slice], grid: tuple[int, ...]) -> Box:
    """Return a box with a start and a stop on each axis, within the grid."""
    return tuple(slice(*part.indices(size)[:2]) for part, size in zip(box, grid, strict=True))


def chunks_for(grid: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape of the chunks in which a grid is written."""
    return tuple(map(min, CHUNKS[len(grid)], grid))
