"""The poses that have been proposed for one pair of images, weighed against each other."""

from collections.abc import Sequence

import numpy as np

from smmseg.image import Array
from smmseg.registration.initialize.block_matching import BlockMatches
from smmseg.registration.initialize.forest import Link, Pair
from smmseg.registration.initialize.proposers import Proposer
from smmseg.registration.initialize.search import Peak, Search
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import MIDDLE, View
from smmseg.registration.quality.agreement import CLEAR, EQUAL, agreement, fits_better
from smmseg.registration.quality.misfit import local_misfit
from smmseg.settings.registration import MotionModel
from smmseg.transforms.matrices import mapped

CERTAIN = 0.3  # A fit that a wrong pose of a roughly symmetric object does not reach.
STRETCHED = 1.15  # A ratio of the zooms along two axes.


class Candidates:
    """The links that have been tried for a pair.

    Attributes:
        best: The one that moves least, of those that are accepted and not clearly beaten.
    """

    best: Link

    def __init__(self, pair: Pair, images: Sequence[Pyramid], model: MotionModel) -> None:
        self._pair, self._images, self._model = pair, images, model
        self._size = MIDDLE[images[0].dims]
        self._links: list[Link] = []
        self._tried_in_place = False

    def settled_by(self, peak: Peak, search: Search, proposer: Proposer) -> bool:
        """Follow a peak and its rivals, and return whether the search of this pair can stop."""
        images, model = self._images, self._model
        before = self.best if self._links else None
        self._add(pose := proposer.follow(images, peak.pose, model))
        rivals = [] if model == "translation" else search.rivals(images, peak)
        for rival in rivals:
            other = proposer.follow(images, rival.pose, model)
            if fits_better(images, other, pose, self._size):
                self._add(other)
        certain = self.best is not before and self._is_certain(symmetric=bool(rivals))
        if not self._tried_in_place and not (certain and peak.alone):
            self._tried_in_place, before = True, self.best
            self._add(BlockMatches.of(images, np.eye(len(pose)), self._size).consensus(model))
            certain = certain if self.best is before else self._is_certain(bool(rivals))
        return certain

    def _add(self, pose: Array) -> None:
        self._links.append(Link(self._pair, pose, agreement(self._images, pose)))
        accepted = [link for link in self._links if link.agreement.holds]
        if not accepted:
            self.best = max(self._links, key=lambda link: link.agreement)
            return
        least = EQUAL**2 * max(link.agreement.fit for link in accepted)
        self.best, *others = sorted(
            (k for k in accepted if k.agreement.fit >= least), key=self._motion
        )
        for other in others:
            if fits_better(self._images, other.pose, self.best.pose, self._size):
                self.best = other

    def _motion(self, link: Link) -> float:
        """Return the sum of the squared displacements of the centres of the image's quarters."""
        level, dims = self._images[0].finest, self._images[0].dims
        quarters = (np.indices((2,) * dims).reshape(dims, -1) + 0.5) * level.shape[:, None] / 2
        points = mapped(level.to_space, quarters)
        return float(np.square(mapped(link.pose, points) - points).sum())

    def _is_certain(self, symmetric: bool) -> bool:
        """Return whether the best link matches well, or weakly but in every part."""
        pose, found = self.best.pose, self.best.agreement
        if not found.holds or found.evidence < CLEAR:
            return False
        if symmetric and np.linalg.cond(pose[:-1, :-1]) > STRETCHED:
            return False  # A stretch fits the outline of an oval at any angle.
        step = View.of_pair(self._images, pose, self._size).pixel
        return found.fit >= CERTAIN or local_misfit(self._images, pose).length < step
