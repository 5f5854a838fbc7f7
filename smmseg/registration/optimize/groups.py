"""Fit a tree of images jointly, in groups of bounded size that share an anchor.

A small ensemble is one group. In a longer one, each group is anchored on an image of the last.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from smmseg.image import Array
from smmseg.registration.initialize.forest import Link
from smmseg.registration.optimize.information import unbeaten
from smmseg.registration.optimize.joint_mixture import Alignment
from smmseg.registration.optimize.methods import METHODS
from smmseg.registration.optimize.rest import rested
from smmseg.registration.optimize.schedule import descend, finish
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import COARSEST, MIDDLE, View, pixel_for
from smmseg.registration.quality.agreement import fits_better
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
    if settings.model == "auto":
        model, fits = _narrowest(members, fits, model)
    for group, images, fit in zip(groups, members, fits, strict=True):
        final = finish(images, fit, model, settings)
        moves = final if final is fit.poses else rested(images, final, model)
        poses.update(zip(group[1:], moves[1:] @ poses[group[0]], strict=True))
    return poses, model


def _narrowest(
    groups: Sequence[Sequence[Pyramid]], fits: list[Alignment], model: MotionModel
) -> tuple[MotionModel, list[Alignment]]:
    """Return the narrowest model that will do, and the fits with their poses in it.

    A mixture that has not settled understates what it knows, so the edges are asked as well.
    """
    measured = [(fit.information[1:], fit.poses[1:]) for fit in fits if fit.information]
    for narrow, moves in unbeaten(measured)[:-1] if len(measured) == len(fits) else ():
        if not any(
            fits_better([anchor, image], free, pose, MIDDLE[image.dims])
            for (anchor, *images), fit, poses in zip(groups, fits, moves, strict=True)
            for image, free, pose in zip(images, fit.poses[1:], poses, strict=True)
        ):
            pairs = zip(fits, moves, strict=True)
            return narrow, [replace(f, poses=np.vstack([f.poses[:1], new])) for f, new in pairs]
    return model, fits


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
