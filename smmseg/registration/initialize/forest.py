"""Which images are in register with which: links between pairs, and the sets that they join."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from smmseg.image import Array
from smmseg.registration.quality.agreement import Agreement

Pair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Link:
    """The pose of a pair's second image in the first one's space, and how well it holds."""

    pair: Pair
    pose: Array
    agreement: Agreement

    def reversed(self) -> "Link":
        """Return the same link from the other end."""
        return Link(self.pair[::-1], np.linalg.inv(self.pose), self.agreement)


class Forest:
    """Disjoint sets of images, each spanned by a tree of links.

    Attributes:
        sets: For each image, the images in its set.
        best: For each image, the strongest agreement that was offered, whether it held or not.
    """

    def __init__(self, images: Iterable[int], on_join: Callable[[], None] = lambda: None) -> None:
        self.sets = {image: [image] for image in images}
        self.best = dict.fromkeys(self.sets, Agreement())
        self._links: dict[int, list[Link]] = {image: [] for image in self.sets}
        self._on_join = on_join

    def apart(self, pair: Pair) -> bool:
        """Return whether two images are in different sets."""
        return self.sets[pair[0]] is not self.sets[pair[1]]

    def offer(self, link: Link, evidence: float) -> None:
        """Join a link's images if they are apart and it holds with this much evidence."""
        for image in link.pair:
            self.best[image] = max(self.best[image], link.agreement)
        if link.agreement.holds(evidence) and self.apart(link.pair):
            self.join(link)

    def join(self, link: Link) -> None:
        """Merge the sets of a link's images."""
        smaller, larger = sorted((self.sets[image] for image in link.pair), key=len)
        larger += smaller
        self.sets |= dict.fromkeys(smaller, larger)
        for way in link, link.reversed():
            self._links[way.pair[0]].append(way)
        self._on_join()

    def main(self, reference: int) -> list[int]:
        """Return the reference's set or, if it has no partner, the largest; [] if none has."""
        own = self.sets.get(reference, [])
        largest = own if len(own) > 1 else max(self.sets.values(), key=len, default=own)
        return largest if len(largest) > 1 else []

    def walk(self, root: int) -> list[Link]:
        """Return the links of a tree depth first, each leading on from an image already reached."""
        links, waiting = [], list(self._links[root])
        while waiting:
            links.append(waiting.pop())
            parent, child = links[-1].pair
            waiting += [onward for onward in self._links[child] if onward.pair[1] != parent]
        return links
