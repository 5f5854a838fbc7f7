"""Whether two images are in register, judged apart from the cost that aligned them."""

from dataclasses import dataclass

import numpy as np

from smmseg.image import Array
from smmseg.registration.sampling import NoOverlapError, View, scattered
from smmseg.registration.search import orientations

SAMPLES = {2: 4000, 3: 8000}
NUDGE = 3.0  # Pixels by which one image is moved for the comparison.


@dataclass(frozen=True, order=True)
class Agreement:
    """How much better the edges of two images agree than when one is nudged aside.

    Attributes:
        evidence: The gain in standard errors.
        score: The gain as a correlation, at most about 1.
        overlap: The share of the smaller image that the other covers.
    """

    evidence: float = 0.0
    score: float = 0.0
    overlap: float = 0.0
    weakest: float = 0.0


def overlap(view: View) -> float:
    """Return the share of the smallest image that all the others cover."""
    points = view.grid(500)
    covered = view.covers(points.reshape(len(points), -1))
    return float(covered.all(axis=0).sum() / max(covered.sum(axis=1).max(), 1))


def agreement(view: View) -> Agreement:
    """Compare the two images of a view.

    Edges of unrelated images can run the same way, as horizons do, but then they agree as well
    after a nudge. Patches are far enough apart for their gains to count as independent.
    """
    dims = view.pyramids[0].dims
    try:
        points = view.patches(SAMPLES[dims])
    except NoOverlapError:
        return Agreement()
    patches = points.shape[-1]
    points = points.reshape(dims, -1, patches)
    directions = scattered(dims, patches)[:, None] - 0.5
    nudged = points + NUDGE * view.pixel * directions / np.linalg.norm(directions, axis=0)
    _, gradients, valid = view.sample(points, view.poses)
    _, aside, valid_aside = view.levels[1].sample(view.poses[1], nudged.reshape(dims, -1))
    first, second, moved = (orientations(g) * (valid & valid_aside) for g in (*gradients, aside))
    gains = (first * (second - moved)).reshape(-1, patches).sum(axis=0)
    score = gains.sum() / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12)
    centres = points.mean(axis=1)
    upper = centres > centres.mean(axis=1, keepdims=True)
    weakest = min(_evidence(gains[half]) for half in (*upper, *~upper))
    return Agreement(_evidence(gains), float(score), overlap(view), weakest)


def _evidence(gains: Array) -> float:
    """Return Student's t for the mean gain."""
    if len(gains) < 4:
        return 0.0
    return float(gains.mean() / (gains.std() + 1e-9) * np.sqrt(len(gains) - 1))
