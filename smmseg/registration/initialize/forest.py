"""Which images are in register with which: links between pairs, and the sets that they join."""

from collections.abc import Mapping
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

    def __init__(self, sizes: Mapping[int, int]) -> None:
        """Start with each image apart, given how many frames it stands for."""
        self.sets = {image: [image] for image in sizes}
        self.best = dict.fromkeys(sizes, Agreement())
        self._links: dict[int, list[Link]] = {image: [] for image in sizes}
        self._sizes = sizes

    def apart(self, pair: Pair) -> bool:
        """Return whether two images are in different sets."""
        return self.sets[pair[0]] is not self.sets[pair[1]]

    def note(self, link: Link) -> None:
        """Keep a link's agreement, for each of its images that has had no better."""
        for image in link.pair:
            self.best[image] = max(self.best[image], link.agreement)

    def offer(self, link: Link) -> None:
        """Note a link, and join its images if they are apart and it holds."""
        self.note(link)
        if link.agreement.holds and self.apart(link.pair):
            self.join(link)

    def join(self, link: Link) -> None:
        """Merge the sets of a link's images."""
        smaller, larger = sorted((self.sets[image] for image in link.pair), key=len)
        larger += smaller
        self.sets |= dict.fromkeys(smaller, larger)
        for way in link, link.reversed():
            self._links[way.pair[0]].append(way)

    def main(self, reference: int) -> list[int]:
        """Return the reference's set or, if it has no partner, the largest; [] if none has."""

        def size(members: list[int]) -> int:
            return sum(self._sizes[image] for image in members)

        own = self.sets.get(reference, [])
        largest = own if size(own) > 1 else max(self.sets.values(), key=size, default=own)
        return largest if size(largest) > 1 else []

    def walk(self, root: int) -> list[Link]:
        """Return the links of a tree depth first, each leading on from an image already reached."""
        links, waiting = [], list(self._links[root])
        while waiting:
            links.append(waiting.pop())
            parent, child = links[-1].pair
            waiting += [onward for onward in self._links[child] if onward.pair[1] != parent]
        return links
