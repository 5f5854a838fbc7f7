"""Whether two images are in register, judged apart from the cost that aligned them."""

from dataclasses import dataclass

import numpy as np

from smmseg.image import Array
from smmseg.registration.sampling import NoOverlapError, View, centred
from smmseg.registration.search import normals, orientations

SAMPLES = (2000, 12_000)  # The second only where the first leaves doubt.
FAINT = 0.5
CERTAIN = 9.0  # Evidence at which a pose is taken without looking for a better one.
CREDIBLE = 5.5  # Evidence that unrelated images do not reach.
LEAST_OVERLAP = 0.2


@dataclass(frozen=True, order=True)
class Agreement:
    """How well the edges of two images agree.

    Attributes:
        evidence: The mean agreement over its standard error: about ±1 for unrelated images.
        score: The agreement as a correlation, at most 1.
        overlap: The share of the smaller image that the other covers.
    """

    evidence: float = 0.0
    score: float = 0.0
    overlap: float = 0.0
    weakest: float = 0.0

    def holds(self, evidence: float = CREDIBLE) -> bool:
        """Return whether this is enough to call two images registered."""
        return self.evidence >= evidence and self.overlap >= LEAST_OVERLAP


def agreement(view: View) -> Agreement:
    """Return the agreement of the two images of a view, from as few points as settle it."""
    for samples in SAMPLES:
        try:
            found = _agreement_at(view, view.patches(samples))
        except NoOverlapError:
            return Agreement()
        if not 1 < found.evidence < CERTAIN:
            break
    return found


def _agreement_at(view: View, points: Array) -> Agreement:
    """Correlate the directions of edges within patches, for the two images of a view.

    Edges of unrelated images can run the same way over whole regions, as horizons do, so only
    the variation within a patch counts. Which side of an edge is brighter counts where it helps.
    """
    _, gradients, inside = view.sample(points)
    valid = inside.all(axis=0).reshape(-1, points.shape[-1])
    directions = [normals(image, FAINT) for image in gradients]
    unsigned = centred(np.array([orientations(image) for image in directions]), valid)
    signed = centred(np.array(directions), valid)
    centres = points.reshape(len(points), *valid.shape).mean(axis=1)
    upper = centres > centres.mean(axis=1, keepdims=True)
    shared = view.overlap()

    def correlated(first: Array, second: Array) -> Agreement:
        products = (first * second).reshape(-1, valid.shape[1]).sum(axis=0)
        score = products.sum() / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12)
        weakest = min(_evidence(products[half]) for half in (*upper, *~upper))
        return Agreement(_evidence(products), float(score), shared, weakest)

    return max(correlated(*unsigned), correlated(*signed))


def _evidence(products: Array) -> float:
    """Return Student's t for the mean of independent patches."""
    if len(products) < 4:
        return 0.0
    return float(products.mean() / (products.std() + 1e-9) * np.sqrt(len(products) - 1))
