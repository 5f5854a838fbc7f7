"""Bring images roughly into register pair by pair, joining the most alike first.

This is Kruskal's algorithm, with edges that are only fitted when they would join two sets. So an
image that has little in common with the reference reaches it through one that has more.
"""

from collections.abc import Mapping, Sequence
from itertools import chain, combinations, pairwise

import numpy as np

from smmseg.image import Array
from smmseg.registration.initialize.block_matching import match_blocks
from smmseg.registration.initialize.forest import Forest, Link, Pair
from smmseg.registration.initialize.search import SWEEPS, Search, Sweep
from smmseg.registration.optimize.schedule import quick_fit
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.quality.agreement import CERTAIN, CREDIBLE, Agreement, agreement
from smmseg.settings.registration import MotionModel

# How far a series looks past frames that match nothing. Only the quick sweep tries the second lot.
SERIES_GAPS = (2, 4, 8, 16), (3, 5, 6, 7, *range(9, 16))
THOROUGH_ROUNDS = 3  # The first so many rounds of pairs get every sweep,
NEAR_ROUNDS = 2  # and so many are also fitted where they lie.


def pairs_to_try(images: Sequence[int], series: bool, hub: int | None) -> list[list[Pair]]:
    """Return rounds of pairs: those with the hub if there is one, then all the others.

    A series has only a linear number of them: neighbours, then wider gaps.
    """
    star = [(first, image) for first in images if first == hub for image in images if image != hub]
    if not series:
        return [star, list(combinations(images, 2))]
    wider = [
        [pair for gap in gaps for pair in zip(images, images[gap:], strict=False)]
        for gaps in SERIES_GAPS
    ]
    return [star, list(pairwise(images)), *wider]


def link_by_search(
    forest: Forest, pyramids: Mapping[int, Pyramid], rounds: list[list[Pair]], model: MotionModel
) -> None:
    """Join what can be joined. A doubtful link waits until every attempt has had its turn."""
    tried = []
    dims = next(iter(pyramids.values())).dims
    for sweep in SWEEPS[dims]:
        search = Search(sweep, model, dims)
        for pairs in rounds if sweep is SWEEPS[dims][0] else rounds[:THOROUGH_ROUNDS]:
            peaks = [
                (pair, peak)
                for pair in filter(forest.apart, pairs)
                for peak in search.peaks(pyramids[pair[0]], pyramids[pair[1]])
            ]
            for pair, peak in sorted(peaks, key=lambda entry: -entry[1].height):
                if forest.apart(pair):
                    tried.append(_follow(pyramids, pair, peak.pose, sweep, model))
                    forest.offer(tried[-1], CERTAIN)
    for pair in filter(forest.apart, chain(*rounds[:NEAR_ROUNDS])):
        tried.append(_settle(pyramids, pair, model))
        forest.offer(tried[-1], CERTAIN)
    for doubtful in sorted(tried, key=lambda link: link.agreement, reverse=True):
        forest.offer(doubtful, CREDIBLE)


def link_in_place(forest: Forest, pyramids: Mapping[int, Pyramid]) -> None:
    """Join each image to the next as they lie, for a fit without a search."""
    for pair in pairwise(pyramids):
        forest.join(Link(pair, np.eye(pyramids[pair[0]].dims + 1), Agreement()))


def _settle(pyramids: Mapping[int, Pyramid], pair: Pair, model: MotionModel) -> Link:
    """Return the link from a quick fit where the images lie, for what thumbnails do not show."""
    images = [pyramids[image] for image in pair]
    pose = quick_fit(images, np.eye(images[0].dims + 1), model)
    return Link(pair, pose, agreement(images, pose))


def _follow(
    pyramids: Mapping[int, Pyramid], pair: Pair, pose: Array, sweep: Sweep, model: MotionModel
) -> Link:
    """Return the link that block matching leads to from a peak of the search."""
    images = [pyramids[image] for image in pair]
    for thumbnail_size in sweep.matches:
        pose = match_blocks(images, pose, thumbnail_size, model, sweep.edge_floor)
    return Link(pair, pose, agreement(images, pose))
