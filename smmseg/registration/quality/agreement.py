"""Whether two images are in register, judged apart from the cost that aligned them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smmseg.image import Array
from smmseg.registration.pyramid.edges import normals, orientations
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import MIDDLE, SIDE, NoOverlapError, View, centred
from smmseg.transforms.matrices import mapped

EDGE_FLOORS = (0.5, 3.0)  # For scenes full of detail, and for a few objects on a noisy background.
FEWEST_PATCHES, FEW_PATCHES = 12, 125
CREDIBLE = 7.0  # Evidence that the best pose of unrelated images does not reach.
CLEAR = 10.0  # Evidence that leaves no doubt that the images are related.
EQUAL = 0.8  # Poses fit equally well down to this share of the best fit.
LEAST_OVERLAP = 0.08


@dataclass(frozen=True, order=True)
class Agreement:
    """How well the edges of two images agree.

    Attributes:
        evidence: The mean agreement in standard errors: about ±1 for unrelated images.
        score: The agreement as a correlation, at most 1, in the measure that shows it best.
        fit: The mean of all the measures, by which one pose is weighed against another.
        overlap: The share of the smaller image that the other covers.
    """

    evidence: float = 0.0
    score: float = 0.0
    fit: float = 0.0
    overlap: float = 0.0

    @property
    def holds(self) -> bool:
        """Whether the images match. This is the one rule by which a pose is accepted."""
        return self.evidence >= CREDIBLE and self.overlap >= LEAST_OVERLAP


def agreement(pair: Sequence[Pyramid], pose: Array) -> Agreement:
    """Return the agreement of two images at a pose, from few patches unless they leave doubt."""
    view = View.of_pair(pair, pose, MIDDLE[pair[0].dims])
    for count in (FEW_PATCHES, 6 * FEW_PATCHES):
        try:
            found = _at_patches(view, view.patches(count * SIDE ** pair[0].dims))
        except NoOverlapError:
            return Agreement()
        if not 1 < found.evidence < CLEAR:
            break
    return found


def fits_better(pair: Sequence[Pyramid], pose: Array, other: Array, thumbnail_size: int) -> bool:
    """Return whether one pose clearly beats another, in patches that are spread evenly.

    Faint detail counts in full. It alone tells apart two poses of a round dish or an oval head.
    """
    views = [View.of_pair(pair, each, thumbnail_size) for each in (pose, other)]
    corners = views[0].lattice(2 ** pair[0].dims).points()
    if np.abs(mapped(np.linalg.solve(pose, other), corners) - corners).max() < views[0].pixel / 3:
        return False
    try:
        points = views[0].patches(32_000, evenly=True)
    except NoOverlapError:
        return False
    found = [views[0].sample(points, view.poses) for view in views]
    valid = np.all([inside for _, _, inside in found], axis=(0, 1)).reshape(-1, points.shape[-1])
    fields = centred(orientations(normals(np.array([each[1] for each in found]), 0.02)), valid)
    ours, theirs = fields.prod(axis=1).reshape(2, -1, points.shape[-1]).sum(axis=1)
    gains = ours - theirs
    return bool(gains.sum() > max(4 * np.linalg.norm(gains), (1 - EQUAL) * ours.sum()))


def _at_patches(view: View, points: Array) -> Agreement:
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
    pairs = (centred(pair, valid).reshape(2, -1, valid.shape[1]) for pair in fields)
    found = np.array([correlation(*pair) for pair in pairs], float)
    evidence, score = found[found[:, 0].argmax()].tolist()
    return Agreement(evidence, score, float(found[:, 1].clip(0).mean()), view.overlap())


def correlation(first: Array, second: Array) -> tuple[Array, Array]:
    """Return the evidence and the score of fields of shape (..., values, patches).

    The evidence is Student's t over the patches. A few objects cannot make that large however well
    they agree, so it is divided by the share of the variance that is left unexplained.
    """
    products = np.einsum("...vp,...vp->...p", first, second)
    norms = [np.sqrt(np.einsum("...vp,...vp->...", field, field)) for field in (first, second)]
    score = products.sum(axis=-1) / (norms[0] * norms[1] + 1e-12)
    t = products.mean(axis=-1) / (products.std(axis=-1) + 1e-9) * np.sqrt(first.shape[-1] - 1)
    return t / (1.01 - score**2), score
