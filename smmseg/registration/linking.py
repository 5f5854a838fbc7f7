"""Bring images roughly into register pair by pair, joining the most alike first.

This is Kruskal's algorithm, with edges that are only fitted when they would join two sets. So an
image that has little in common with the reference reaches it through one that has more.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise

import numpy as np

from smmseg.image import Array
from smmseg.registration.agreement import CERTAIN, CREDIBLE, agreement
from smmseg.registration.forest import Forest, Link, Pair
from smmseg.registration.matching import match_blocks
from smmseg.registration.pyramid import Pyramid
from smmseg.registration.sampling import View
from smmseg.registration.schedule import MIDDLE
from smmseg.registration.search import SWEEPS, Search, Sweep, pixel_for
from smmseg.settings.registration import MotionModel

SERIES_GAPS = (2, 4, 8, 16)  # How far a series looks past frames that match nothing.
LOG = None


def ensemble_rounds(images: Sequence[int]) -> list[list[Pair]]:
    """Return the pairs to try in a small ensemble: all of them, in one round."""
    return [list(combinations(images, 2))]


def series_rounds(images: Sequence[int]) -> list[list[Pair]]:
    """Return the pairs to try in a long series, linear in number: neighbours, then wider gaps."""
    wider = [pair for gap in SERIES_GAPS for pair in zip(images, images[gap:], strict=False)]
    return [list(pairwise(images)), wider]


def link(
    forest: Forest, pyramids: Mapping[int, Pyramid], rounds: list[list[Pair]], model: MotionModel
) -> None:
    """Join what can be joined. A doubtful link waits until every sweep has had its turn."""
    tried = []
    dims = next(iter(pyramids.values())).dims
    for sweep in SWEEPS[dims]:
        search = Search(sweep, model, dims)
        for pairs in rounds:
            peaks = [
                (pair, peak)
                for pair in filter(forest.apart, pairs)
                for peak in search.peaks(pyramids[pair[0]], pyramids[pair[1]])
            ]
            for pair, peak in sorted(peaks, key=lambda entry: -entry[1].height):
                if forest.apart(pair):
                    pose = _followed([pyramids[image] for image in pair], peak.pose, sweep, model)
                    tried.append(judged(pyramids, pair, pose))
                    if LOG is not None:
                        LOG.append((SWEEPS[dims].index(sweep), tried[-1]))
                    forest.offer(tried[-1], CERTAIN)
    for doubtful in sorted(tried, key=lambda link: link.agreement, reverse=True):
        forest.offer(doubtful, CREDIBLE)


def judged(pyramids: Mapping[int, Pyramid], pair: Pair, pose: Array) -> Link:
    """Return the link of a pair at a pose."""
    images = [pyramids[image] for image in pair]
    return Link(pair, pose, agreement(_view(images, pose, MIDDLE[images[0].dims])))


def _followed(pair: list[Pyramid], pose: Array, sweep: Sweep, model: MotionModel) -> Array:
    for across in sweep.matches:
        view = _view(pair, pose, across)
        pose = match_blocks(view, view.lattice(across ** pair[0].dims), model, sweep.faint)
    return pose


def _view(pair: list[Pyramid], pose: Array, across: int) -> View:
    return View(pair, np.array([np.eye(len(pose)), pose]), pixel_for(pair, across))
