"""The choice of K."""

from collections.abc import Callable

from smmseg.mixture import Components, Mixture, Model, Pixels, fit
from smmseg.segmentation.sampling import mosaic

MOST = 8


def choose_classes(
    pixels: Pixels, model: Model, start: Callable[[int], Components], most: int
) -> int:
    sample = mosaic(pixels, 16_000)
    scores = []
    for classes in range(2, min(most, MOST) + 1):
        mixture = Mixture.uniform(start(classes), len(pixels.grid))
        scores.append(
            fit(
                sample, mixture, model, max_iterations=15, tolerance=1e-3
            ).expectation.log_likelihood
            - 0.02 * classes
        )
    return 2 + scores.index(max(scores))
