"""The verdict on each image, from how well it agrees with the others once all are fitted."""

from collections.abc import Iterable, Mapping

import numpy as np

from smmseg.image import Array
from smmseg.registration.agreement import CREDIBLE, Agreement
from smmseg.registration.forest import Forest, Pair
from smmseg.registration.linking import judged
from smmseg.registration.pyramid import Pyramid
from smmseg.registration.result import Verdict


def confirm(
    pyramids: Mapping[int, Pyramid], poses: Mapping[int, Array], pairs: Iterable[Pair]
) -> Forest:
    """Return the sets of images that agree at their final poses, trying pairs in order."""
    forest = Forest(poses)
    for first, second in pairs:
        if first in poses and second in poses and forest.apart((first, second)):
            pose = poses[second] @ np.linalg.inv(poses[first])
            forest.offer(judged(pyramids, (first, second), pose), CREDIBLE)
    return forest


def verdict(image: int, registered: bool, linked: Forest, confirmed: Forest) -> Verdict:
    """Return an image's verdict, given the forests from before and after the fit."""
    if image not in linked.sets:
        return Verdict(False, "it is blank", 0.0)
    best = confirmed.best.get(image, linked.best[image])
    reason = "" if registered else _reason(best, len(linked.sets) > 1)
    return Verdict(registered, reason, round(max(best.score, 0.0), 4))


def _reason(best: Agreement, has_company: bool) -> str:
    if not has_company:
        return "every other image is blank"
    if best.holds():
        return "it matches only images that did not register either"
    if best.evidence >= CREDIBLE:
        return f"it overlaps the others too little ({best.overlap:.0%})"
    return "it matches no other image: it is unrelated, overlaps too little or needs a freer model"
