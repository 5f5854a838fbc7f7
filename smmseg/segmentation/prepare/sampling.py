"""Even, repeatable samples of a grid. Each axis is treated alike, so transposing changes none."""

from math import ceil, prod

import numpy as np

from smmseg.image import Array, Mask
from smmseg.mixture import Pixels

GOLDEN_RATIO = (1 + 5**0.5) / 2
TILE_SIDES = {2: 12, 3: 8}  # By the number of axes.
FEWEST_TILES = 2  # For each group of positions, however rare.

Positions = tuple[Array, ...]


def take(fields: Array, positions: Positions) -> Array:
    """Return each of the (F, *grid) fields at the positions."""
    return np.stack([field[positions] for field in fields])


def scattered(grid: tuple[int, ...], valid: Mask | None, size: int) -> Positions:
    """Return the indices, axis by axis, of about `size` valid pixels."""
    count = prod(grid) if valid is None else int(np.count_nonzero(valid))
    while True:
        lattice = [
            _jittered(*axis) for axis in zip(grid, box_sides(grid, size / count), strict=True)
        ]
        kept = np.ones(tuple(map(len, lattice)), bool) if valid is None else valid[np.ix_(*lattice)]
        if 2 * kept.sum() >= min(size, count) or size >= count:
            return tuple(line[at] for line, at in zip(lattice, np.nonzero(kept), strict=True))
        size *= 2  # A thin mask can slip between the lattice's lines.


def box_sides(grid: tuple[int, ...], share: float) -> list[int]:
    """Return the sides of a grid scaled down to a share of its pixels, and to no less than 1."""
    sides: dict[int, int] = {}
    for rank, size in enumerate(sorted(grid)):  # Short axes first: they cannot shrink as far.
        sides.setdefault(size, ceil(size * min(share, 1) ** (1 / (len(grid) - rank))))
        share *= size / sides[size]
    return [sides[size] for size in grid]


def neighbourhoods(pixels: Pixels, positions: Positions) -> Array:
    """Return the (D, 3ⁿ, N) values around positions. The centre stands in for missing ones."""
    flat, stride = np.zeros((1, len(positions[0])), np.intp), 1
    for at, size in zip(positions[::-1], pixels.grid[::-1], strict=True):
        steps = (at + np.arange(-1, 2)[:, None]).clip(0, size - 1) * stride
        flat, stride = (steps[:, None] + flat).reshape(-1, len(at)), stride * size
    if pixels.valid is not None:
        flat = np.where(pixels.valid.take(flat), flat, flat[len(flat) // 2])
    return pixels.values.reshape(len(pixels.values), -1).take(flat, axis=1)


def everywhere(pixels: Pixels) -> tuple[Positions, Mask | None]:
    """Return the whole grid, as `mosaic` does."""
    return tuple(np.indices(pixels.grid, sparse=True)), pixels.valid


def mosaic(
    pixels: Pixels, positions: Positions, groups: Array, size: int, zoom: int = 1
) -> tuple[Positions, Mask | None]:
    """Return the positions and validity of `tiled`, or of the whole grid if it is little more."""
    if pixels.count <= 2 * size and prod(pixels.grid) <= 20 * size:
        return everywhere(pixels)
    return tiled(pixels, positions, groups, size, zoom)


def tiled(
    pixels: Pixels, positions: Positions, groups: Array, size: int, zoom: int = 1
) -> tuple[Positions, Mask]:
    """Return the positions and validity of tiles of about `size` pixels in all.

    The tiles lie around some of the positions, which are drawn from each group by its share. They
    are stacked along the first axis, with a blank line between them. `zoom` widens them.
    """
    sides = [min(zoom * TILE_SIDES[len(pixels.grid)], length) for length in pixels.grid]
    shuffled = np.lexsort([*take(pixels.values, positions), _hashed(positions)])
    members = (shuffled[groups[shuffled] == group] for group in range(groups.max() + 1))
    share = size / prod(sides) / len(groups)
    chosen = np.concatenate([m[: max(round(share * len(m)), FEWEST_TILES)] for m in members])
    steps = np.indices([sides[0] + 1, *sides[1:]])
    tiles = tuple(
        np.add.outer((at[chosen] - side // 2).clip(0, length - side), step % side)
        for at, step, side, length in zip(positions, steps, sides, pixels.grid, strict=True)
    )
    where = tuple(np.concatenate(along) for along in tiles)
    valid = np.concatenate([steps[0] < sides[0]] * len(chosen))
    if pixels.valid is not None:
        valid &= pixels.valid[where]
    return where, valid


def _jittered(size: int, count: int) -> Array:
    """Place one index in each of equal cells, unevenly, so that stripes cannot hide between."""
    edges = np.arange(count + 1) * size // count
    jitter = (0.5 + np.arange(count) * GOLDEN_RATIO) % 1
    return np.asarray(edges[:-1] + (jitter * np.diff(edges)).astype(int))


def _hashed(positions: Positions) -> Array:
    """Return a scrambled number for each position, whatever the order of the axes."""
    return np.asarray(
        sum(((at + 7).astype(np.uint64) * np.uint64(2654435761)) ** 3 for at in positions)
    )
