"""Whether classes that were fitted elsewhere can describe an image."""

import numpy as np

from smmseg.image import Array
from smmseg.segmentation.fit.mixture import FittedMixture

FAR = 5  # In a class's own spreads.


def misfits(mixture: FittedMixture, values: Array) -> tuple[str, ...]:
    """Return a problem if most of a (channels, N) sample lies far outside every class.

    A class reaches at least halfway to the next, however narrow it is.
    """
    classes, points = mixture.linear, mixture.features.apply(values)
    offsets = points - classes.means[..., None]
    spreads = np.sqrt(np.square(classes.whitening[..., :-1] @ offsets).mean(axis=1))
    gaps = np.sort(np.linalg.norm(classes.means[:, None] - classes.means, axis=2))[:, [1]]
    far = np.mean(((spreads > FAR) & (np.linalg.norm(offsets, axis=1) > gaps / 2)).all(axis=0))
    if far <= 0.5:
        return ()
    means = mixture.classes.means
    return (
        f"most values lie far outside all the classes: their median is {np.median(values):.5g}, "
        f"and the means are {means.min():.5g} to {means.max():.5g}; use the same units and bit "
        "depth, or fit classes to this image",
    )
