"""EM on scattered points for what varies slowly: the bias field and the pure tissues' means."""

from dataclasses import replace

from smmseg.image import Array
from smmseg.mixture import Components, Mixture, Model, Pixels, Proportions, expect, maximise
from smmseg.segmentation.bias import BiasField, corrected
from smmseg.segmentation.partial_volumes import PartialVolumes

ITERATIONS = 40


def calibrate(
    points: Pixels,
    zero: Array,
    components: Components,
    model: Model,
    bias: BiasField | None,
    mixes: PartialVolumes | None,
) -> tuple[Components, BiasField | None]:
    """Fit a mixture without neighbours, taking a step on the bias field in each iteration.

    Args:
        points: Standardised, with shape (D, N).
        zero: Shape (D, 1): where the image's own 0 lies among them.
        components: Where to start.
        model: The model of the spatial fit that will follow.
        bias: A flat field at the points' positions, if one is to be fitted.
        mixes: The ties among pure and mixed components, if mixes are allowed for.
    """
    model = replace(
        model, prior=Proportions(), template=None, constraint=mixes.tied if mixes else None
    )
    mixture = mixes.start(components, points.values) if mixes else Mixture.uniform(components, 1)
    current = points
    for _ in range(ITERATIONS):
        expectation = expect(current, mixture, model)
        previous, mixture = mixture, maximise(current, mixture, expectation, model)
        if mixes:
            mixture = mixes.evened(mixture)
        if bias:
            bias = bias.improved(current.values, zero, previous.components, expectation.posteriors)
            current = replace(points, values=corrected(points.values, zero, bias.at_positions()))
    return mixes.pure(mixture.components) if mixes else mixture.components, bias
