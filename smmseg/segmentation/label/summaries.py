"""What the blocks of an image add up to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.segmentation.fit.mixture import FittedMixture
from smmseg.segmentation.result import ClassSummary, Convergence, millilitres


class Tally(NamedTuple):
    """What is kept of a block, once its labels are stored.

    Attributes:
        pixels: Shape (K,): how many pixels each class won.
        shares: Shape (K,): the sum of each class's fractions, if there are any.
        convergence: How the iteration on the priors ended.
    """

    pixels: Array
    shares: Array | None
    convergence: Convergence


def summaries(
    mixture: FittedMixture, tallies: Sequence[Tally], geometry: Geometry
) -> tuple[ClassSummary, ...]:
    """Describe each class, in the image's own units."""
    classes = mixture.classes
    sizes = np.sum([tally.pixels for tally in tallies], axis=0).tolist()
    shares = np.sum([tally.shares for tally in tallies if tally.shares is not None], axis=0)
    freedom = classes.degrees_of_freedom
    return tuple(
        ClassSummary(
            label=index + 1,
            name=None,
            pixels=size,
            millilitres=millilitres(float(shares[index]) if shares.ndim else size, geometry),
            mean=tuple(classes.means[index].tolist()),
            scale=tuple(map(tuple, classes.scales[index].tolist())),
            degrees_of_freedom=None if freedom is None else float(freedom[index]),
            fractional_pixels=float(shares[index]) if shares.ndim else None,
        )
        for index, size in enumerate(sizes)
    )


def convergence(mixture: FittedMixture, tallies: Sequence[Tally]) -> Convergence:
    """Return how the fit and the blocks ended. The history is the fit's or the largest block's."""
    sizes, endings = [tally.pixels.sum() for tally in tallies], [t.convergence for t in tallies]
    return Convergence(
        mixture.converged and all(ending.converged for ending in endings),
        mixture.log_likelihoods or endings[np.argmax(sizes)].log_likelihoods,
        float(np.average([ending.objective for ending in endings], weights=sizes)),
    )
