"""The heaviest one-to-one pairing in a sparse table of overlaps."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra, maximum_bipartite_matching

from smmseg.image import Array


def heaviest_matching(rows: Array, columns: Array, weights: Array) -> Array:
    """Return the cells, at most one in each row and column, whose whole-number weights sum highest.

    SciPy's solver takes time that grows with the square of the number of labels, since it finds
    one augmenting path at a time.
    """
    height, width = rows.max() + 1, columns.max() + 1
    # The table and its mirror image, with each label joined to its own mirror image at no weight,
    # always have a perfect matching. Either half of the best one is the best of the table.
    own_rows, own_columns = np.arange(height), np.arange(width)
    left = np.concatenate([rows, height + columns, own_rows, height + own_columns])
    right = np.concatenate([columns, width + rows, width + own_rows, own_columns])
    costs = np.concatenate([-weights, -weights, np.zeros(height + width)])
    return np.flatnonzero(_cheapest_perfect_matching(left, right, costs)[rows] == columns)


def _cheapest_perfect_matching(left: Array, right: Array, costs: Array) -> Array:
    """Return each left vertex's partner, by the Hungarian method with many paths in each round."""
    size = int(left.max()) + 1
    left, right = left.astype(np.int32), right.astype(np.int32)
    slack = costs.astype(float)  # Each edge's cost, less the potentials of its two ends.
    for ends in (left, right):
        least = np.full(size, np.inf)
        np.minimum.at(least, ends, slack)
        slack -= least[ends]
    while True:
        tight = slack == 0
        graph = csr_array((tight[tight], (left[tight], right[tight])), (size, size))
        partners: Array = maximum_bipartite_matching(graph, "column")
        if (partners >= 0).all():
            return partners
        # An alternating path goes along any edge to the right, and back along a matched one.
        # So a matched right vertex is one node with its partner, and a free one a node of its own.
        nodes = np.arange(size, 2 * size, dtype=np.int32)
        nodes[partners[partners >= 0]] = np.flatnonzero(partners >= 0)
        paths = csr_array((slack, (left, nodes[right])), (2 * size, 2 * size))
        distances = dijkstra(paths, indices=np.flatnonzero(partners < 0), min_only=True)
        distances = np.minimum(distances, distances[np.isfinite(distances)].max())
        slack += distances[left] - distances[nodes[right]]
