"""Classes of one scale, with their borders where classes of unlike size and spread have them.

Under one scale, no pixel can go to a class on the far side of another because that one is broad.
"""

from dataclasses import replace

import numpy as np

from smmseg.image import Array
from smmseg.mixture import Components, Mixture, Model, Pixels, fit

SHRINKAGE = 0.4
FREEDOM = 30.0  # Nearly Gaussian, but a few very bright points have no say.
ITERATIONS = 100
ATLAS_TRUST = 0.15  # The share of the classes' spread that an atlas may overrule, beyond the noise.
COLLAPSE = 0.55  # If EM shrinks a gap to this share, it describes one peak with two components.
PLACES = np.linspace(0.2, 0.8, 61)  # Where a border may lie, from one mean to the other.


def bordered(
    points: Array, first: Components, shares: Array, floor: Array, evened: bool
) -> Components:
    """Fit a mixture with shrunk scales to (D, N) points, and keep its means and its borders.

    Args:
        points: Pure values, without the mixes of blurred edges.
        first: The components to start from. They share one scale, which the result keeps.
        shares: Shape (K,): their proportions.
        floor: Shape (D,): the least variance.
        evened: Whether a noise law has allowed for the classes' spreads already.
    """
    free = _fitted(Pixels(points), first, shares, floor, 1 if evened else SHRINKAGE)
    means = free.components.means
    distances = replace(first, means=means).gaps
    if (distances < COLLAPSE**2 * first.gaps).any():
        return first
    handicaps = np.zeros(len(means))
    for near, far in _spanning_tree(distances):
        line = means[near][:, None] + np.outer(means[far] - means[near], PLACES)
        scores = free.components.at(line).log_densities() + np.log(free.priors)
        place = PLACES[np.abs(scores[near] - scores[far]).argmin()]
        handicaps[far] = handicaps[near] + (2 * place - 1) * distances[near, far]
    return replace(first, means=means, handicaps=handicaps - handicaps.min())


def under_atlas(points: Pixels, first: Components, floor: Array) -> Components:
    """Return the means and one scale of points with spatial priors, which then set the borders."""
    fitted = _fitted(points, first, np.full(len(first), 1 / len(first)), floor, 1).components
    return replace(first, means=fitted.means, scales=first.scales + ATLAS_TRUST * fitted.scales)


def _fitted(
    points: Pixels, first: Components, shares: Array, floor: Array, shrinkage: float
) -> Mixture:
    start = replace(first, degrees_of_freedom=np.full(len(first), FREEDOM))
    model = Model(scale_floor=floor, freedom_range=(FREEDOM, FREEDOM), shrinkage=shrinkage)
    mixture = Mixture(start, shares[:, None].astype(np.float32) + 1e-9)
    return fit(points, mixture, model, max_iterations=ITERATIONS, tolerance=3e-4).mixture


def _spanning_tree(distances: Array) -> list[tuple[int, int]]:
    """Return the links of the shortest tree, each from a class that is already reached."""
    reached, links = [0], []
    while others := [each for each in range(len(distances)) if each not in reached]:
        row, column = divmod(int(distances[np.ix_(reached, others)].argmin()), len(others))
        links.append((reached[row], others[column]))
        reached.append(others[column])
    return links
