"""Fit a tree of images jointly, in groups of bounded size that share an anchor.

A small ensemble is one group. In a longer one, each group is anchored on an image of the last.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from smmseg.image import Array
from smmseg.registration.initialize.forest import Link
from smmseg.registration.optimize.information import narrowest
from smmseg.registration.optimize.methods import METHODS
from smmseg.registration.optimize.rest import rested
from smmseg.registration.optimize.schedule import descend, finish
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import COARSEST, View, pixel_for
from smmseg.settings import RegisterSettings
from smmseg.settings.registration import MotionModel
from smmseg.transforms.matrices import relative

GROUP_OVERLAP = 0.35  # The least share of the smallest image that a whole group must cover.


def fit_groups(
    pyramids: Mapping[int, Pyramid],
    links: Sequence[Link],
    model: MotionModel,
    settings: RegisterSettings,
    on_placed: Callable[[int], None],
) -> tuple[dict[int, Array], MotionModel]:
    """Return each image's pose in the space of a tree's root, given its links, and their model.

    With `model="auto"` in the settings, a narrower model that is as good is then fitted instead.
    """
    poses = {links[0].pair[0]: np.eye(len(links[0].pose))}
    for link in links:
        poses[link.pair[1]] = link.pose @ poses[link.pair[0]]
    groups = _groups(pyramids, poses, links, settings)

    members = [[pyramids[image] for image in group] for group in groups]
    fits = []
    for group, images in zip(groups, members, strict=True):
        start = relative(np.array([poses[image] for image in group]), poses[group[0]])
        found = descend(images, start, model, settings)
        fits.append(replace(found, poses=rested(images, found.poses, model)))
        on_placed(len(group) - 1)
    measured = [(fit.information[1:], fit.poses[1:]) for fit in fits if fit.information]
    if settings.model == "auto" and len(measured) == len(fits):
        model, narrowed = narrowest(measured)
        for fit, moves in zip(fits, narrowed, strict=True):
            fit.poses[1:] = moves
    for group, images, fit in zip(groups, members, fits, strict=True):
        final = finish(images, fit, model, settings)
        moves = final if final is fit.poses else rested(images, final, model)
        poses.update(zip(group[1:], moves[1:] @ poses[group[0]], strict=True))
    return poses, model


def _groups(
    pyramids: Mapping[int, Pyramid],
    poses: Mapping[int, Array],
    links: Sequence[Link],
    settings: RegisterSettings,
) -> list[list[int]]:
    """Split a tree into groups that overlap well. Each starts with its anchor."""
    size = settings.group_size if METHODS[settings.method].joint else 2

    def has_room(group: list[int]) -> bool:
        members, placed = [pyramids[i] for i in group], np.array([poses[i] for i in group])
        view = View(members, placed, pixel_for(members, placed, COARSEST[members[0].dims]))
        return len(group) <= size and view.overlap() >= GROUP_OVERLAP

    groups = [list(links[0].pair)]
    for parent, child in (link.pair for link in links[1:]):
        if has_room([*groups[-1], child]):
            groups[-1].append(child)
        else:
            groups.append([parent, child])
    return groups
