"""The choice of K: the number of materials, each of which is a peak among the plateaus' values."""

from itertools import combinations

import numpy as np

from smmseg.image import Array
from smmseg.segmentation.measure.clusters import Clusters

MOST = 8
BINS = 16  # Between two centres. The density is counted over a few at a time.
WINDOW = 4
DEPTH = 0.75  # A valley is at most this share of the lower peak,
SIGNIFICANCE = 3.5  # and lies below it by so many standard errors.
LARGE = 0.45  # Of an equal share.
CLEAR_GAIN = 0.08  # In nats for each pixel.


def count_classes(
    points: Array, jumps: Array, floor: Array, most: int = MOST, shoulders: bool = True
) -> int:
    """Return the largest K, from 2, whose clusters all have valleys between them.

    Cutting through one material, a shade or a tail leaves no valley. In one channel, nor may a
    material that overlaps its neighbour, so a large class that shortens the description counts too:
    it is a shoulder.

    Args:
        points: Shape (D, N): the plateaus' values.
        jumps: Shape (N,): how much the image changes across each point.
        floor: Shape (D,): the variance that even one material has.
        most: The largest K to try.
        shoulders: Whether they count.
    """
    best = Clusters.of(points, floor, 2)
    for classes in range(3, min(most, MOST) + 1):
        clusters, missed = Clusters.of(points, floor, classes), classes - len(best.centres) - 1
        large = (
            np.bincount(clusters.labels, minlength=classes).min()
            > LARGE * points.shape[1] / classes
        )
        shoulder = (
            shoulders
            and len(points) == 1
            and not missed
            and large
            and clusters.cost < best.cost - CLEAR_GAIN
        )
        if (shoulder or are_peaks(clusters)) and not _has_slope(clusters, jumps):
            best = clusters
        elif missed == 2:
            break
    return len(best.centres)


def are_peaks(clusters: Clusters) -> bool:
    """Return whether every two clusters have a valley between them."""
    pairs = combinations(range(len(clusters.centres)), 2)
    return all(_has_valley(clusters, *pair) for pair in pairs)


def _has_slope(clusters: Clusters, jumps: Array) -> bool:
    """Return whether a cluster is only the foot of blurred edges, where values rush past it."""
    distances = np.linalg.norm(clusters.centres[:, None] - clusters.centres, axis=-1)
    nearest = np.sort(distances)[clusters.labels, 1]
    return bool((np.bincount(clusters.labels, np.sign(jumps - nearest)) > 0).any())


def _has_valley(clusters: Clusters, first: int, second: int) -> bool:
    """Return whether the density dips on the line from one centre to another."""
    origin, gap = clusters.centres[first], clusters.centres[second] - clusters.centres[first]
    direction = clusters.whitening.T @ clusters.whitening @ gap
    members = clusters.points[:, (clusters.labels == first) | (clusters.labels == second)]
    if np.square(gap / np.sqrt(clusters.floor)).sum() < 25:  # Grey levels have gaps too.
        return False
    places = direction @ (members - origin[:, None]) / (direction @ gap)
    margin = WINDOW // 2 / BINS
    counts = np.histogram(places, BINS + WINDOW, (-margin, 1 + margin))[0]
    density = np.convolve(counts, np.ones(WINDOW), "valid")
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    clear = peaks - density > SIGNIFICANCE * np.sqrt(peaks + density)
    return bool((clear & (density <= DEPTH * peaks)).any())
