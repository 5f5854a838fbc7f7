"""Even, repeatable samples of a grid. Each axis is treated alike, so transposing changes none."""

from itertools import product
from math import ceil

import numpy as np

from smmseg.image import Array, Mask
from smmseg.mixture import Pixels

GOLDEN_RATIO = (1 + 5**0.5) / 2
TILE = 10

Positions = tuple[Array, ...]


def scattered(grid: tuple[int, ...], valid: Mask | None, size: int) -> Positions:
    """Return the indices, axis by axis, of about `size` valid pixels."""
    count = np.prod(grid) if valid is None else np.count_nonzero(valid)
    while True:
        lattice = _lattice(grid, size / count, run=1)
        kept = np.ones(tuple(map(len, lattice)), bool) if valid is None else valid[np.ix_(*lattice)]
        if 2 * kept.sum() >= min(size, count) or size >= count:
            return tuple(line[at] for line, at in zip(lattice, np.nonzero(kept), strict=True))
        size *= 2  # A thin mask can slip between the lattice's lines.


def take(fields: Array, positions: Positions) -> Array:
    """Return each of the (F, *grid) fields at the positions."""
    return np.stack([field[positions] for field in fields])


def mosaic(pixels: Pixels, size: int) -> Pixels:
    """Return tiles of about `size` valid pixels in all, or the pixels themselves if few more."""
    if pixels.count <= 2 * size:
        return pixels
    lattice = _lattice(pixels.grid, size / pixels.count, run=TILE)
    mesh = np.ix_(*lattice)
    valid = np.ones(tuple(map(len, lattice)), bool) if pixels.valid is None else pixels.valid[mesh]
    for axis, line in enumerate(lattice):
        # The last line of each tile is blanked, so that no window reaches into the next tile.
        np.moveaxis(valid, axis, 0)[:-1][np.diff(line) > 1] = False
    if 4 * valid.sum() < size:
        return mosaic(pixels, 2 * size)
    atlas = None if pixels.atlas is None else take(pixels.atlas, mesh)
    return Pixels(take(pixels.values, mesh), valid, atlas)


def neighbourhoods(pixels: Pixels, positions: Positions) -> Array:
    """Return the (D, 3ⁿ, N) values around positions. The centre stands in for missing ones."""
    offsets = np.array(list(product((-1, 0, 1), repeat=len(positions)))).T[..., None]
    around = tuple(
        (at + offset).clip(0, size - 1)
        for at, offset, size in zip(positions, offsets, pixels.grid, strict=True)
    )
    values = take(pixels.values, around)
    if pixels.valid is None:
        return values
    return np.where(pixels.valid[around], values, take(pixels.values, positions)[:, None])


def _lattice(grid: tuple[int, ...], share: float, run: int) -> list[Array]:
    """Return, for each axis, spread-out runs of indices that together keep a share of the grid."""
    lines = {}
    for rank, size in enumerate(sorted(grid)):  # Short axes first: they may have to stay whole.
        if size not in lines:
            runs = ceil(size * min(share, 1) ** (1 / (len(grid) - rank)) / run)
            lines[size] = _runs(size, runs, run)
        share *= size / len(lines[size])
    return [lines[size] for size in grid]


def _runs(size: int, runs: int, run: int) -> Array:
    """Place one run in each of equal cells, jittered so that stripes cannot hide between them."""
    if runs * run >= size:
        return np.arange(size)
    edges = np.arange(runs + 1) * size // runs
    jitter = (0.5 + np.arange(runs) * GOLDEN_RATIO) % 1
    starts = edges[:-1] + (jitter * (np.diff(edges) - run + 1)).astype(int)
    return np.ravel(starts[:, None] + np.arange(run))
