"""The survey of an image that may be the frames of a series, laid end to end."""

from collections.abc import Sequence
from dataclasses import replace

from smmseg.image import Array
from smmseg.segmentation.measure.class_count import MOST
from smmseg.segmentation.measure.clusters import Clusters
from smmseg.segmentation.measure.survey import Survey
from smmseg.segmentation.prepare.observations import Observations
from smmseg.settings import SegmentSettings


def surveyed(
    observed: Observations,
    lines: Sequence[Array],
    settings: SegmentSettings,
    periods: tuple[int, ...] = (),
    means: Array | None = None,
) -> Survey:
    """Measure an image. Frames, which repeat after `periods` pixels, share the camera's shading.

    If a field that drifts over time, as from bleaching, tightens the classes more, it is used.
    """
    drifting = Survey.of(observed, lines, settings, means)
    if not (periods and settings.adapt and settings.shading):
        return drifting
    in_frame = [at % period for at, period in zip(lines, periods, strict=True)]
    shared = Survey.of(observed, in_frame, settings, means)
    if shared.shading is None:
        return drifting
    turned = tuple(periods[axis] for axis in observed.crop.axes)
    shared = replace(shared, shading=replace(shared.shading, periods=turned))
    classes = min(MOST if settings.classes == "auto" else settings.classes, observed.levels)
    floor = observed.noise.denoised_variance
    return min(shared, drifting, key=lambda each: Clusters.of(each.points, floor, classes).cost)
