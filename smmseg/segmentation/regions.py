"""From a class map to a few connected regions, by merging the most alike neighbours."""

import numpy as np

from smmseg.image import Array, Image
from smmseg.segmentation.regions_graph import RegionGraph, connected, faces, pieces


def merge_regions(class_map: Array, image: Image, regions: int) -> Array:
    """Return connected regions numbered from 1, with 0 where the class map has 0."""
    inside = class_map > 0
    piece = pieces(class_map)
    values = np.where(inside, image.values, 0).astype(np.float32)
    pairs, steps = [], []
    for near, far in faces(piece.ndim):
        cut = (piece[near] != piece[far]) & inside[near] & inside[far]
        pairs.append(np.stack([piece[near][cut], piece[far][cut]]))
        steps.append(np.linalg.norm(values[:, *near][:, cut] - values[:, *far][:, cut], axis=0))
    step = np.concatenate(steps)
    totals = np.stack([np.bincount(piece.ravel(), row.ravel()) for row in (inside, *values)])
    region = np.arange(totals.shape[1])
    graph = RegionGraph(totals, np.hstack(pairs), np.stack([step**0, step])).merged(region)
    while graph.pairs.size and (excess := np.count_nonzero(graph.totals[0]) - regions) > 0:
        a, b = graph.totals.T[graph.pairs].transpose(0, 2, 1)
        length, strength = graph.borders
        cost = np.linalg.norm(a[1:] / a[0] - b[1:] / b[0], axis=0) * strength / length**1.25
        cost *= np.sqrt(a[0] * b[0] / (a[0] + b[0]))
        groups = connected(len(graph), graph.pairs[:, np.argsort(cost)[: 1 + excess // 8]])
        graph, region = graph.merged(groups), groups[region]
    numbers = np.cumsum(graph.totals[0] > 0) * (graph.totals[0] > 0)
    return np.asarray(numbers.astype(np.min_scalar_type(numbers.max()))[region][piece])
