"""Whether two images are in register, judged apart from the cost that aligned them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from smmseg.image import Array
from smmseg.registration.pyramid.edges import normals, orientations
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import MIDDLE, SIDE, NoOverlapError, View, centred

PATCHES = (125, 750)  # The second only where the first leaves doubt.
EDGE_FLOORS = (0.5, 3.0)  # For scenes full of detail, and for a few objects on a noisy background.
FEWEST_PATCHES = 12
CERTAIN = 10.0  # Evidence at which a pose is taken without looking for a better one.
CREDIBLE = 7.0  # Evidence that the best pose of unrelated images does not reach.
LEAST_OVERLAP = 0.2
LARGEST_MISFIT = 3.0  # The paper's limit for a failure.


@dataclass(frozen=True, order=True)
class Agreement:
    """How well the edges of two images agree.

    Attributes:
        evidence: The mean agreement in standard errors: about ±1 for unrelated images.
        score: The agreement as a correlation, at most 1.
        overlap: The share of the smaller image that the other covers.
        misfit: The distance in pixels to a better pose outside the motion model, if one is known.
    """

    evidence: float = 0.0
    score: float = 0.0
    overlap: float = 0.0
    misfit: float = 0.0

    def holds(self, evidence: float = CREDIBLE) -> bool:
        """Return whether this is enough to call two images registered."""
        fits = self.overlap >= LEAST_OVERLAP and self.misfit <= LARGEST_MISFIT
        return fits and self.evidence >= evidence


def agreement(pair: Sequence[Pyramid], pose: Array, pixel: float = np.inf) -> Agreement:
    """Return the agreement of two images at a pose, from as few points as settle it.

    It is judged at a middle resolution, or at that of `pixel` if that is finer.
    """
    view = View.of_pair(pair, pose, MIDDLE[pair[0].dims])
    view = replace(view, pixel=min(view.pixel, pixel))
    for count in PATCHES:
        try:
            evidence, score = _best_correlation(view, view.patches(count * SIDE ** pair[0].dims))
        except NoOverlapError:
            return Agreement()
        if not 1 < evidence < CERTAIN:
            break
    return Agreement(evidence, score, view.overlap())


def _best_correlation(view: View, points: Array) -> tuple[float, float]:
    """Correlate the directions of edges within patches, with and without their sign.

    Edges of unrelated images can run the same way over whole regions, as horizons do, so only
    the variation within a patch counts.
    """
    if points.shape[-1] < FEWEST_PATCHES:
        raise NoOverlapError
    _, gradients, inside = view.sample(points)
    valid = inside.all(axis=0).reshape(-1, points.shape[-1])
    signed = [normals(gradients, edge_floor) for edge_floor in EDGE_FLOORS]
    fields = [*map(orientations, signed), *signed]
    return max(_correlation(centred(pair, valid).reshape(2, -1, valid.shape[1])) for pair in fields)


def _correlation(pair: Array) -> tuple[float, float]:
    """Return the evidence and the score of two fields of shape (2, values, patches).

    The evidence is Student's t over the patches. A few objects cannot make that large however well
    they agree, so it is divided by the share of the variance that is left unexplained.
    """
    products = np.einsum("vp,vp->p", *pair)
    score = products.sum() / (np.linalg.norm(pair[0]) * np.linalg.norm(pair[1]) + 1e-12)
    t = products.mean() / (products.std() + 1e-9) * np.sqrt(len(products) - 1)
    return float(t / (1.01 - score**2)), float(score)
