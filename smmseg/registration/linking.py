"""Bring images roughly into register pair by pair, joining the most alike first.

This is Kruskal's algorithm, with edges that are only fitted when they would join two sets. So an
image that has little in common with the reference reaches it through one that has more.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from smmseg.image import Array
from smmseg.registration.agreement import Agreement
from smmseg.registration.pyramid import Pyramid
from smmseg.registration.schedule import judge, lock_on
from smmseg.registration.search import Peak, Search
from smmseg.settings import RegisterSettings

CERTAIN = 9.0  # Evidence at which a link is taken without looking for a better one.
CREDIBLE = 5.5  # Evidence that unrelated images do not reach.
LEAST_OVERLAP = 0.2
WIDE_GUESSES = 4
SERIES_GAPS = (1, 2, 4, 8, 16)

Pair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Link:
    """The pose of a pair's second image in the first one's space, and how well it holds."""

    pair: Pair
    pose: Array
    agreement: Agreement


def holds(agreement: Agreement, evidence: float = CREDIBLE) -> bool:
    """Return whether an agreement is enough to call two images registered."""
    return agreement.evidence >= evidence and agreement.overlap >= LEAST_OVERLAP


class Forest:
    """Sets of images that are in register with each other, and their poses.

    Attributes:
        sets: For each image, the images in its set.
        poses: For each image, the matrix from its set's space to its own.
        tried: Every link that was fitted.
    """

    def __init__(self, images: list[int], dims: int) -> None:
        self.sets = {image: [image] for image in images}
        self.poses = {image: np.eye(dims + 1) for image in images}
        self.links: list[Link] = []
        self.tried: list[Link] = []

    def apart(self, pair: Pair) -> bool:
        """Return whether two images are in different sets."""
        return self.sets[pair[0]] is not self.sets[pair[1]]

    def join(self, link: Link) -> None:
        """Merge the sets of a link's images, by moving the smaller into the larger one's space."""
        (stays, moves), pose = link.pair, link.pose
        if len(self.sets[moves]) > len(self.sets[stays]):
            stays, moves, pose = moves, stays, np.linalg.inv(pose)
        change = np.linalg.solve(self.poses[moves], pose @ self.poses[stays])
        for image in self.sets[moves]:
            self.poses[image] = self.poses[image] @ change
            self.sets[stays].append(image)
            self.sets[image] = self.sets[stays]
        self.links.append(link)


def link(
    pyramids: dict[int, Pyramid],
    rounds: list[list[Pair]],
    settings: RegisterSettings,
    on_link: Callable[[], None],
) -> Forest:
    """Join what can be joined: by a quick search in each round of pairs, then by a wide one."""
    dims = next(iter(pyramids.values())).dims
    forest = Forest(list(pyramids), dims)

    def attempt(pair: Pair, guess: Array) -> None:
        if forest.apart(pair):
            images = [pyramids[image] for image in pair]
            pose = lock_on(images, guess, settings)
            forest.tried.append(found := Link(pair, pose, judge(images, pose, CERTAIN)))
            if LOG is not None:
                LOG.append((wide, found))
            if holds(found.agreement, CERTAIN):
                forest.join(found)
                on_link()

    for wide in (False, True):
        search = Search(settings.model, dims, wide)
        for pairs in rounds:
            peaks = {
                pair: search.peaks(pyramids[pair[0]], pyramids[pair[1]])
                for pair in filter(forest.apart, pairs)
            }
            for pair in sorted(peaks, key=lambda pair: -peaks[pair][0].height):
                guesses = [peak.pose for peak in peaks[pair][: WIDE_GUESSES if wide else 1]]
                for guess in guesses if wide else [*guesses, np.eye(dims + 1)]:
                    attempt(pair, guess)
    for found in sorted(forest.tried, key=lambda link: link.agreement, reverse=True):
        if holds(found.agreement) and forest.apart(found.pair):
            forest.join(found)
            on_link()
    return forest


LOG = None
