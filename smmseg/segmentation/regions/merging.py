"""From a class map to a few connected regions, by merging the most alike neighbours."""

from typing import Literal

import numpy as np

from smmseg.image import Array, Image
from smmseg.parallel import thread_map
from smmseg.segmentation.regions.cues import Cues
from smmseg.segmentation.regions.graph import RegionGraph, connected, faces, pieces
from smmseg.tiling import spans

# This limit and the exponents in `_log_costs` were fitted on Berkeley's training photos.
OBJECT_COST = -6.0  # The log cost above which "auto" takes two regions for different objects.
SLAB_PIXELS = 2**20
FLOOR = 0.01  # Added to each cue, so that no single one can make a merge free.


def merge_regions(class_map: Array, image: Image, regions: int | Literal["auto"]) -> Array:
    """Return connected regions numbered from 1, largest first, with 0 where the class map has 0.

    Each region is a union of the class map's connected pieces, so there are fewer than asked
    for if the pieces run out. A mask's separate islands never join, so there may be more.

    Args:
        class_map: Shape grid: classes from 1.
        image: The picture that was segmented, before any change of colour space.
        regions: How many to leave, or "auto" to stop when the rest look like different objects.
    """
    fewest, limit = (2, OBJECT_COST) if regions == "auto" else (regions, np.inf)
    piece = pieces(class_map)
    graph = _graph(piece, class_map, Cues.of(class_map, image))
    region = np.arange(len(graph))
    while (count := int(np.count_nonzero(graph.totals[0]))) > fewest:
        costs = _log_costs(graph, piece.ndim)
        chosen = _candidates(graph, costs)[: min(count - fewest, _batch(count))]
        chosen = chosen[costs[chosen] < limit]
        if not chosen.size:
            break
        groups = connected(len(graph), graph.pairs[:, chosen])
        graph, region = graph.merged(groups), groups[region]
    return np.asarray(_numbers(graph.totals[0])[region][piece])


def _graph(piece: Array, class_map: Array, cues: Cues) -> RegionGraph:
    """Sum the cues over the pieces and along their borders. A masked piece gets neither.

    The totals are the pixels, the grain, and the pixels of each class. The borders hold their
    length, sharpness, contrast and class change.
    """
    inside, count = class_map > 0, int(piece.max()) + 1
    classes, totals = np.empty(count, class_map.dtype), np.zeros((1 + piece.ndim**2, count))
    for slab in spans(len(piece), -(-piece.size // SLAB_PIXELS), 0):
        own, where = (
            piece[slab.own].ravel().astype(np.intp),
            np.ogrid[slab.own, *map(slice, piece.shape[1:])],
        )
        classes[own] = class_map[slab.own].ravel()
        for total, field in zip(totals, (inside[slab.own], *cues.grain.at(where)), strict=True):
            total += np.bincount(own, field.ravel(), count)
    sizes, *grain = totals
    counts = (sizes * (classes == k + 1) for k in range(classes.max()))

    def across(axis: int) -> tuple[list[Array], list[Array]]:
        near, far = list(faces(piece.ndim))[axis]
        before = np.nonzero((piece[near] != piece[far]) & inside[near] & inside[far])
        after = tuple(at + (other == axis) for other, at in enumerate(before))
        fields = cues.sharpness, cues.contrast, cues.class_change
        sums = [(field.at(before) + field.at(after)) / 2 for field in fields]
        return [piece[before], piece[after]], [np.ones_like(sums[0]), *sums]

    pairs, borders = zip(*thread_map(across, range(piece.ndim)), strict=True)
    graph = RegionGraph(np.stack([sizes, *grain, *counts]), np.hstack(pairs), np.hstack(borders))
    return graph.merged(np.arange(len(graph)))


def _log_costs(graph: RegionGraph, axes: int) -> Array:
    """Return the log cost of removing each border. Sizes are relative to the whole picture."""
    sizes, (length, *along) = graph.totals[0], graph.borders
    means = (graph.totals[1:] / np.maximum(sizes, 1)).astype(np.float32)
    grain, shares = np.split(means, [axes**2])
    sharpness, contrast, class_change = along / length
    first, second = graph.pairs

    def squared_distance(rows: Array) -> Array:
        return np.asarray(sum(np.square(row.take(first) - row.take(second)) for row in rows))

    return np.asarray(
        0.7 * np.log(1 / (1 / sizes[first] + 1 / sizes[second]) / sizes.sum())  # Ward's weight
        - 0.33 * np.log(length / sizes.sum() ** (1 - 1 / axes))
        + 0.7 * np.log(FLOOR + squared_distance(np.sqrt(shares)) / 2)  # Hellinger's, squared
        + 0.5 * np.log(FLOOR + np.sqrt(squared_distance(grain)))
        + 1.0 * np.log(FLOOR + sharpness)
        + 1.0 * np.log(FLOOR + contrast)
        + 1.3 * np.log(FLOOR + class_change)
    )


def _candidates(graph: RegionGraph, costs: Array) -> Array:
    """Return the borders that are the cheapest of their smaller region, cheapest first.

    Any of these can go together: each region joins one larger one, so a speck never bridges two.
    """
    first, second = graph.pairs
    smaller = np.where(graph.totals[0, first] < graph.totals[0, second], first, second)
    cheapest = np.full(len(graph), np.inf)
    for side in graph.pairs:
        np.minimum.at(cheapest, side, costs)
    best = np.flatnonzero(costs == cheapest[smaller])
    best = best[np.unique(smaller[best], return_index=True)[1]]  # Equal costs give several.
    return np.asarray(best[np.argsort(costs[best], kind="stable")])


def _batch(regions: int) -> int:
    """Return how many merges share one round: half of many specks, but the last ones singly."""
    return 1 + regions**2 // (2 * regions + 1000)


def _numbers(sizes: Array) -> Array:
    """Number regions from 1 in order of falling size, and empty ones 0."""
    count = np.count_nonzero(sizes)
    numbers = np.zeros(len(sizes), np.min_scalar_type(count))
    numbers[np.argsort(-sizes, kind="stable")[:count]] = np.arange(1, count + 1)
    return numbers
