"""Bring images roughly into register pair by pair, joining the most alike first.

This is Kruskal's algorithm, with edges that are only fitted when they would join two sets. So an
image that has little in common with the reference reaches it through one that has more.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise

import numpy as np

from smmseg.registration.initialize.candidates import Candidates
from smmseg.registration.initialize.forest import Forest, Link, Pair
from smmseg.registration.initialize.proposers import PROPOSERS
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.quality.agreement import Agreement
from smmseg.settings.registration import MotionModel

LONGEST_GAP = 16  # How far a series looks past frames that match nothing.


def pairs_to_try(images: Sequence[int], series: bool, hubs: Sequence[int]) -> list[list[Pair]]:
    """Return rounds of pairs: each image with the nearest hub if there is one, then the others.

    A series has only a linear number of them: neighbours, then ever wider gaps.
    """
    spokes = [image for image in images if hubs and image not in hubs]
    star = [(min(hubs, key=lambda hub: abs(hub - image)), image) for image in spokes]
    if not series:
        return [star, list(combinations(images, 2))]
    gaps = range(1, LONGEST_GAP + 1)
    return [star, *(list(zip(images, images[gap:], strict=False)) for gap in gaps)]


def link_by_search(
    forest: Forest, pyramids: Mapping[int, Pyramid], rounds: list[list[Pair]], model: MotionModel
) -> None:
    """Join what can be joined. Proposers take turns on a pair until its best link is certain.

    A link that is only accepted waits until every turn has been tried, but not every zoom. After
    the first proposer, only the first two rounds of pairs get one.
    """
    dims = next(iter(pyramids.values())).dims
    candidates: dict[Pair, Candidates] = {}

    def offer_the_rest() -> None:
        links = (each.best for each in candidates.values())
        for link in sorted(links, key=lambda link: link.agreement, reverse=True):
            forest.offer(link)

    for turn, proposer in enumerate(PROPOSERS[dims]):
        if proposer.zooms:
            offer_the_rest()
        search = proposer.search(model, dims)
        if search is None:
            continue
        for pairs in rounds[: 2 if turn else None]:
            peaks = [
                (pair, peak)
                for pair in filter(forest.apart, pairs)
                for peak in search.peaks([pyramids[image] for image in pair])[: proposer.guesses]
            ]
            for pair, peak in sorted(peaks, key=lambda entry: -entry[1].height):
                if forest.apart(pair):
                    new = Candidates(pair, [pyramids[image] for image in pair], model)
                    if candidates.setdefault(pair, new).settled_by(peak, search, proposer):
                        forest.offer(candidates[pair].best)
    offer_the_rest()


def link_in_place(forest: Forest, pyramids: Mapping[int, Pyramid]) -> None:
    """Join each image to the next as they lie, for a fit without a search."""
    for pair in pairwise(pyramids):
        forest.join(Link(pair, np.eye(pyramids[pair[0]].dims + 1), Agreement()))
