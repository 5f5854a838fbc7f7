"""Fit a tree of images jointly, in groups of bounded size that share an anchor.

A small ensemble is one group. A series keeps its anchor for as long as its frames still match it,
so that errors do not add up from group to group, and then moves the anchor on.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from smmseg.image import Array
from smmseg.registration.initialize.forest import Link
from smmseg.registration.optimize.methods import METHODS
from smmseg.registration.optimize.schedule import refine
from smmseg.registration.pyramid.levels import Pyramid, pixel_for
from smmseg.registration.pyramid.views import COARSEST, View
from smmseg.registration.quality.agreement import CERTAIN, agreement
from smmseg.settings import RegisterSettings
from smmseg.transforms.matrices import relative

GROUP_OVERLAP = 0.35  # The least share of the smallest image that a whole group must cover.
ANCHOR_OVERLAP = 0.6


def fit_groups(
    pyramids: Mapping[int, Pyramid],
    links: Sequence[Link],
    settings: RegisterSettings,
    on_placed: Callable[[], None],
) -> dict[int, Array]:
    """Return the pose of each image in the space of a tree's root, given its links in order."""
    root = links[0].pair[0]
    poses = {root: np.eye(pyramids[root].dims + 1)}
    size = settings.group_size if METHODS[settings.method].joint else 2

    def fit(group: list[int]) -> None:
        anchor = poses[group[0]]
        start = relative(np.array([poses[image] for image in group]), anchor)
        found = refine([pyramids[image] for image in group], start, settings)
        for image, pose in zip(group[1:], found[1:], strict=True):
            poses[image] = pose @ np.linalg.solve(found[0], anchor)
            on_placed()

    def has_room(group: list[int]) -> bool:
        members, placed = [pyramids[i] for i in group], np.array([poses[i] for i in group])
        view = View(members, placed, pixel_for(members, COARSEST[members[0].dims]))
        return len(group) == 2 or (len(group) <= size and view.overlap() >= GROUP_OVERLAP)

    def still_anchors(anchor: int, image: int) -> bool:
        pose = relative(poses[image], poses[anchor])
        found = agreement([pyramids[anchor], pyramids[image]], pose)
        return found.evidence >= CERTAIN and found.overlap >= ANCHOR_OVERLAP

    group = [root]
    for link in links:
        parent, child = link.pair
        poses[child] = link.pose @ poses[parent]
        if not has_room([*group, child]):
            fit(group)
            poses[child] = link.pose @ poses[parent]
            group = [group[0] if still_anchors(group[0], parent) else parent]
        group.append(child)
    fit(group)
    return poses
