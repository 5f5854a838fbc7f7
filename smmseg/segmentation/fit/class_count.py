"""The choice of K."""

from dataclasses import replace

from smmseg.mixture import Mixture, Model, expect, fit
from smmseg.segmentation.fit.start import Start
from smmseg.segmentation.methods import build_model, first_freedom, resolved
from smmseg.segmentation.prepare.observations import Observations
from smmseg.segmentation.prepare.sampling import mosaic
from smmseg.settings import SegmentSettings

MOST = 8
SAMPLE = 12_000
ITERATIONS = 7  # The same for each K: the likelihood goes on rising while the priors sharpen.
PRICE = 0.02  # What one more class has to gain, in nats for each pixel.


def choose_classes(observed: Observations) -> int:
    """Return the K, from 2 to 8, under which neighbours best predict each pixel.

    A class that only splits noise is scattered, so the MRF cannot predict it and it gains
    nothing. Two kinds of false class still do: impulses without the template, and borders with
    it. Each loses under the other measure, so the score is the mean of both.
    The default method is the judge, whichever is to be fitted.
    """
    judge, most = resolved(SegmentSettings()), min(observed.levels, MOST)
    model, start = (
        build_model(judge, observed),
        Start.of(observed.pixels, observed.positions, observed.noise, True),
    )
    sample = mosaic(
        observed.pixels, observed.positions, start.groups(start.spread_out(most)), SAMPLE
    )
    best, best_score = 2, float("-inf")
    for classes in range(2, most + 1):
        freedom = first_freedom(judge, classes)
        components = replace(start.clustered(classes), degrees_of_freedom=freedom)
        first = Mixture.uniform(components, len(sample.grid))
        pooled = fit(sample, first, model, max_iterations=ITERATIONS, tolerance=0)
        alone = expect(sample, pooled.mixture, Model(frozen=True))
        score = (pooled.expectation.log_likelihood + alone.log_likelihood) / 2 - PRICE * classes
        if score > best_score:
            best, best_score = classes, score
        elif classes == best + 2:
            break
    return best
