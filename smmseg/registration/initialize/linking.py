"""Bring images roughly into register pair by pair, joining the most alike first.

This is Kruskal's algorithm, with edges that are only fitted when they would join two sets. So an
image that has little in common with the reference reaches it through one that has more.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise

import numpy as np

from smmseg.registration.initialize.forest import Forest, Link, Pair
from smmseg.registration.initialize.proposers import PROPOSERS
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import MIDDLE, View
from smmseg.registration.quality.agreement import CLEAR, EQUAL, Agreement, agreement
from smmseg.registration.quality.misfit import local_misfit
from smmseg.settings.registration import MotionModel
from smmseg.transforms.matrices import mapped

CERTAIN = 0.3  # A fit that a wrong pose of a roughly symmetric object does not reach.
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

    The pose where the images lie is always a candidate. A link that is only credible waits until
    every proposer has had its turn, and after the first, only the first two rounds get one.
    """
    dims = next(iter(pyramids.values())).dims
    candidates: dict[Pair, list[Link]] = defaultdict(list)
    first = PROPOSERS[dims][0]
    for proposer in PROPOSERS[dims]:
        search = proposer.search(model, dims)
        if search is None:
            continue
        for pairs in rounds if proposer is first else rounds[:2]:
            peaks = [
                (pair, peak)
                for pair in filter(forest.apart, pairs)
                for peak in search.peaks([pyramids[image] for image in pair])[: proposer.guesses]
            ]
            for pair, peak in sorted(peaks, key=lambda entry: -entry[1].height):
                if not forest.apart(pair):
                    continue
                images = [pyramids[image] for image in pair]
                rivals = [] if model == "translation" else search.rivals(images, peak)
                found = [proposer.follow(images, each.pose, model) for each in [peak, *rivals]]
                if pair not in candidates:
                    found.append(first.settle(images, model))
                candidates[pair] += (Link(pair, pose, agreement(images, pose)) for pose in found)
                if _is_certain(images, link := _least_motion(images, candidates[pair])):
                    forest.offer(link)
    links = (_least_motion([pyramids[i] for i in pair], each) for pair, each in candidates.items())
    for link in sorted(links, key=lambda link: link.agreement, reverse=True):
        forest.offer(link)


def link_in_place(forest: Forest, pyramids: Mapping[int, Pyramid]) -> None:
    """Join each image to the next as they lie, for a fit without a search."""
    for pair in pairwise(pyramids):
        forest.join(Link(pair, np.eye(pyramids[pair[0]].dims + 1), Agreement()))


def _is_certain(pair: Sequence[Pyramid], link: Link) -> bool:
    """Return whether the search can stop: the images match well, or weakly but in every part."""
    found = link.agreement
    if not found.holds or found.evidence < CLEAR:
        return False
    step = View.of_pair(pair, link.pose, MIDDLE[pair[0].dims]).pixel
    return found.fit >= CERTAIN or local_misfit(pair, link.pose).length < step


def _least_motion(pair: Sequence[Pyramid], links: Sequence[Link]) -> Link:
    """Return the link that moves least, of those that fit about as well as the best."""
    best = max((link.agreement for link in links), key=lambda each: (each.holds, each.fit))
    if not best.holds:
        return max(links, key=lambda link: link.agreement)
    equal = [k for k in links if k.agreement.holds and k.agreement.fit >= EQUAL * best.fit]
    level, dims = pair[0].finest, pair[0].dims
    quarters = (np.indices((2,) * dims).reshape(dims, -1) + 0.5) * level.shape[:, None] / 2
    points = mapped(level.to_space, quarters)
    return min(equal, key=lambda link: float(np.square(mapped(link.pose, points) - points).sum()))
