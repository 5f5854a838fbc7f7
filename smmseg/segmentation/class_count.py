"""The choice of K."""

from collections.abc import Callable

from smmseg.mixture import Components, Mixture, Model, Pixels, expect, fit
from smmseg.segmentation.sampling import mosaic

MOST = 8
SAMPLE = 12_000
ITERATIONS = 7  # The same for each K: the likelihood goes on rising while the priors sharpen.
PRICE = 0.02  # What one more class has to gain, in nats for each pixel.


def choose_classes(
    pixels: Pixels, model: Model, start: Callable[[int], Components], levels: int
) -> int:
    """Return the K, from 2 to 8, under which neighbours best predict each pixel.

    A class that only splits noise is scattered, so the MRF cannot predict it and it gains
    nothing. Two kinds of false class still do: impulses without the template, and borders with
    it. Each loses under the other measure, so the score is the mean of both.

    Args:
        pixels: The image.
        model: A model with a template and an MRF.
        start: Returns the first components for a K.
        levels: The number of distinct values, which K cannot pass.
    """
    sample = mosaic(pixels, SAMPLE)
    best, best_score = 2, float("-inf")
    for classes in range(2, min(levels, MOST) + 1):
        first = Mixture.uniform(start(classes), len(sample.grid))
        pooled = fit(sample, first, model, max_iterations=ITERATIONS, tolerance=0)
        alone = expect(sample, pooled.mixture, Model(frozen=True))
        score = (pooled.expectation.log_likelihood + alone.log_likelihood) / 2 - PRICE * classes
        if score > best_score:
            best, best_score = classes, score
        elif classes == best + 2:
            break
    return best
