"""The verdict on each image, from how well it agrees with the others once all are fitted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from smmseg.image import Array
from smmseg.registration.initialize.block_matching import match_blocks
from smmseg.registration.initialize.forest import Forest, Link, Pair
from smmseg.registration.initialize.search import SWEEPS
from smmseg.registration.optimize.schedule import quick_fit
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import View, is_large
from smmseg.registration.quality.agreement import CREDIBLE, LARGEST_MISFIT, Agreement, agreement
from smmseg.registration.result import Verdict
from smmseg.settings.registration import MotionModel
from smmseg.transforms.matrices import mapped, relative

CLEARLY_BETTER = 1.3  # A ratio of scores.
NOTHING_IN_MASK = "it does not match the reference within the mask, which may be too small or plain"


def confirm(
    pyramids: Mapping[int, Pyramid],
    poses: Mapping[int, Array],
    pairs: Iterable[Pair],
    reference: int,
    model: MotionModel,
) -> Forest:
    """Return the sets of images that agree at their final poses, trying the pairs in order."""

    def placed(pair: Pair) -> tuple[list[Pyramid], Array]:
        return [pyramids[image] for image in pair], relative(poses[pair[1]], poses[pair[0]])

    @cache
    def misfit(pair: Pair) -> float:
        return _misfit(*placed(pair))

    def link_misfit(pair: Pair) -> float:
        # Small misfits add up along a chain, so both images face the reference first.
        if reference not in poses:
            return misfit(pair)
        worst = max(misfit((reference, image)) for image in pair if image != reference)
        return worst if worst or reference in pair else misfit(pair)

    forest = Forest(poses)
    for pair in filter(forest.apart, (pair for pair in pairs if set(pair) <= poses.keys())):
        images, pose = placed(pair)
        found = agreement(images, pose)
        if model not in ("affine", "projective") and found.holds():
            found = replace(found, misfit=link_misfit(pair))
        forest.offer(Link(pair, pose, found), CREDIBLE)
    return forest


def _misfit(pair: Sequence[Pyramid], pose: Array) -> float:
    """Return the distance in pixels to an affine pose that is clearly better, or else 0."""
    sweep = SWEEPS[pair[0].dims][0]
    freer = match_blocks(pair, pose, sweep.matches[-1], "affine", sweep.edge_floor)
    if is_large(pair):  # A few pixels are lost on the blocks of a thumbnail.
        freer = quick_fit(pair, freer, "affine")
    view = View.of_pair(pair, pose, sweep.matches[-1])
    points = view.lattice(500).jittered()
    points = points[:, view.covers(points).all(axis=0)]
    if not points.size:
        return 0.0
    distance = np.linalg.norm(mapped(np.linalg.solve(pose, freer), points) - points, axis=0).mean()
    pixels = float(distance / max(pyramid.finest.spacing.min() for pyramid in pair))
    if pixels <= LARGEST_MISFIT:
        return 0.0
    ours, theirs = (agreement(pair, each, pixel=distance / 4) for each in (pose, freer))
    return pixels if theirs.holds() and theirs.score > CLEARLY_BETTER * ours.score else 0.0


def verdicts(
    count: int, reference: int, linked: Forest, confirmed: Forest, masked: bool
) -> tuple[Verdict, ...]:
    """Return each image's verdict, given the forests from before and after the fit."""
    # Where no two images agree, nothing tells which is at fault, and the reference is kept.
    registered = set(confirmed.main(reference) or [reference])
    if masked and reference not in registered:  # The others agree, but outside the mask.
        registered = {reference}
    misfit = confirmed.best.get(reference, Agreement()).misfit
    mask_failed = masked and len(registered) == 1 and misfit <= LARGEST_MISFIT

    def verdict(image: int) -> Verdict:
        if image not in linked.sets:
            where = " within the mask" if masked and image == reference else ""
            return Verdict(False, f"it is blank{where}", 0.0)
        if mask_failed and image != reference:
            return Verdict(False, NOTHING_IN_MASK, 0.0)
        if len(linked.sets) == 1:
            return Verdict(False, "every other image is blank", 0.0)
        best, ok = confirmed.best.get(image, linked.best[image]), image in registered
        return Verdict(ok, "" if ok else _reason(best), round(max(best.score, 0), 4), best.misfit)

    return tuple(map(verdict, range(count)))


def _reason(best: Agreement) -> str:
    if best.holds():
        return "it matches only images that did not register either"
    if best.misfit > LARGEST_MISFIT:
        return f"it needs a freer model: an affine one fits {best.misfit:.0f} pixels away"
    if best.evidence >= CREDIBLE:
        return f"it overlaps the others too little ({best.overlap:.0%})"
    return "it matches no other image: it is unrelated, overlaps too little or needs a freer model"
