"""The connected pieces of a label map, and the graph of which ones touch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from smmseg.image import Array


@dataclass(frozen=True, eq=False)
class RegionGraph:
    """Regions and their shared borders. Both carry sums, so merging only adds them up.

    Attributes:
        totals: Shape (F, regions): sums over each region's pixels.
        pairs: Shape (2, borders): the regions on either side of each border.
        borders: Shape (G, borders): sums along each border.
    """

    totals: Array
    pairs: Array
    borders: Array

    def __len__(self) -> int:
        return int(self.totals.shape[1])

    def merged(self, groups: Array) -> Self:
        """Return the graph in which region i has become region groups[i], with no border twice."""
        count = int(groups.max()) + 1
        first, second = groups[self.pairs]
        kept = np.flatnonzero(first != second)
        keys = np.minimum(first, second).astype(np.int64) * count + np.maximum(first, second)
        keys, border = np.unique(keys[kept], return_inverse=True)
        return type(self)(
            np.stack([np.bincount(groups, row) for row in self.totals]),
            np.stack(np.divmod(keys, count)),
            np.stack([np.bincount(border, row[kept]) for row in self.borders]),
        )


def connected(count: int, pairs: Array) -> Array:
    """Return the component of each of `count` nodes, numbered in order of their first nodes.

    Each round hooks every tree to its lowest neighbour among the (2, links) pairs, and then
    flattens the trees, as Shiloach and Vishkin do.
    """
    nodes = np.arange(count, dtype=np.int32)
    root = nodes.copy()
    while pairs.size:
        np.minimum.at(root, pairs.max(axis=0), pairs.min(axis=0).astype(root.dtype))
        while not np.array_equal(above := root[root], root):
            root = above
        pairs = root[pairs]
        pairs = pairs.compress(pairs[0] != pairs[1], axis=1)
    return np.asarray((np.cumsum(root == nodes, dtype=np.int32) - 1)[root])


def pieces(labels: Array) -> Array:
    """Number from 0 the sets of equal labels that are connected through pixel faces."""
    starts = np.ones(labels.shape, bool)
    starts[..., 1:] = labels[..., 1:] != labels[..., :-1]
    runs = np.cumsum(starts, dtype=np.int32).reshape(labels.shape) - 1
    links = []
    for near, far in faces(labels.ndim - 1):
        # Two runs that overlap need one link, at the start of the later one.
        linked = (labels[near] == labels[far]) & (starts[near] | starts[far])
        links.append(np.stack([runs[near][linked], runs[far][linked]]))
    return np.asarray(connected(runs.max() + 1, np.hstack(links))[runs])


def faces(axes: int) -> Iterator[tuple[tuple[slice, ...], tuple[slice, ...]]]:
    """Yield, for each axis, the indices of the pixels before and after every face across it."""
    for axis in range(axes):
        others = (slice(None),) * axis
        yield (*others, slice(None, -1)), (*others, slice(1, None))
