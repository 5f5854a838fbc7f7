"""All that is measured of one image before its classes are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.segmentation.brain.contrasts import led_by_clearest
from smmseg.segmentation.measure.blur import blur_widths
from smmseg.segmentation.measure.class_count import count_classes
from smmseg.segmentation.measure.clusters import Clusters
from smmseg.segmentation.measure.plateaus import Plateaus
from smmseg.segmentation.measure.shading import Cells, Shading, smooth_shading, stain_shading
from smmseg.segmentation.prepare.observations import Observations
from smmseg.segmentation.prepare.sampling import Positions
from smmseg.settings import SegmentSettings

WORTHWHILE = {True: 0.04, False: 0.08}  # For a brain, which nearly always has a field, or not.
CLEAR_PAGE = {True: 0.15, False: 0.075}  # The clarity that outweighs a valley, or a shoulder.


@dataclass(frozen=True, eq=False)
class Survey:
    """Observations and their optics. Axes are in the order of the observations' crop.

    Attributes:
        observed: The pixels and their sample.
        lines: For each axis, the index in the whole image of each line of the crop.
        blur: The σ of the blur along each axis.
        points: Shape (D, N): the plateaus' values at the sampled positions, without shading.
        jumps: Shape (N,): how much the image changes across each of them.
        shading: The gain, if there is a clear one.
        black: Shape (D, 1): the standardised value that a gain leaves alone.
    """

    observed: Observations
    lines: Sequence[Array]
    blur: tuple[float, ...]
    points: Array
    jumps: Array
    shading: Shading | None = None
    black: Array | None = None

    @classmethod
    def of(cls, observed: Observations, lines: Sequence[Array], settings: SegmentSettings) -> Self:
        """Measure an image, whose own grid has these indices in the whole one."""
        crop = observed.crop
        lines = [lines[axis][crop.box[axis]] for axis in crop.axes]
        if not settings.adapt:
            points = observed.noise.removed(observed.pixels, observed.positions)
            return cls(observed, lines, (0.0,) * len(lines), points, np.zeros(points.shape[1]))
        blur = blur_widths(observed.pixels, observed.spacing)
        plateaus = Plateaus.of(observed.pixels, observed.positions, observed.noise, np.array(blur))
        survey = cls(observed, lines, blur, plateaus.values, plateaus.jumps)
        if not settings.shading or observed.features.axes is not None:
            return survey
        # A scan that was shifted below 0, as CT or by z-scoring, has its darkest part for black.
        zero = observed.features.apply(np.zeros((len(survey.points), 1)))
        black = np.minimum(zero, np.sort(survey.points)[:, [survey.points.shape[1] // 200]])
        cells = Cells(np.array(survey._coordinates(observed.positions)), np.array(observed.spacing))
        lit = Plateaus(plateaus.values - black, plateaus.sides - black)
        shading = _shading(cells, lit, observed, settings)
        survey = replace(survey, shading=shading, black=black)
        return replace(survey, points=survey.unshaded(plateaus.values, observed.positions))

    def unshaded(self, values: Array, positions: Positions) -> Array:
        """Return the standardised (D, ...) values at some positions, divided by the gain there."""
        if self.shading is None or self.black is None:
            return values
        return divided(values, self.shading.gain_at(self._coordinates(positions)), self.black)

    def _coordinates(self, positions: Positions) -> list[Array]:
        return [line[at] for line, at in zip(self.lines, positions, strict=True)]


def divided(values: Array, gain: Array, black: Array) -> Array:
    """Return (D, ...) values with their distance from a black level divided by a gain."""
    origin = black.reshape(-1, *[1] * (values.ndim - 1)).astype(np.float32)
    result: Array = values - origin
    result /= gain
    result += origin
    return result


def _shading(
    cells: Cells, plateaus: Plateaus, observed: Observations, settings: SegmentSettings
) -> Shading | None:
    """Fit a smooth field, and try one that follows stains if there may be only two classes."""
    floor, points = observed.noise.denoised_variance, plateaus.values

    def smoothed(clusters: Clusters) -> Shading | None:
        return smooth_shading(cells, clusters, WORTHWHILE[settings.tissues])

    def unshaded(shading: Shading | None) -> Array:
        return points / cells.gain(shading) if shading else points

    def count(shading: Shading | None) -> int:
        if settings.classes != "auto":
            return settings.classes
        return count_classes(unshaded(shading), plateaus.jumps, floor, observed.levels)

    classes = count(None)
    several_contrasts = settings.tissues and len(points) > 1
    clusters = (led_by_clearest if several_contrasts else Clusters.of)(points, floor, classes)
    shading = smoothed(clusters)
    # A shade may have taken the class of a small object, and would then be no shading.
    if classes > 2 and clusters.left_out and not settings.tissues:
        rivals = shading, smoothed(Clusters.of(points, floor, classes - 1))
        shading = min(rivals, key=lambda each: Clusters.of(unshaded(each), floor, classes).cost)
    if shading and (recount := count(shading)) != classes:
        classes, shading = recount, smoothed(Clusters.of(points, floor, recount))
    if len(observed.spacing) == 3 or (classes > 2 and settings.classes != "auto"):
        return shading
    # What was counted as a third class may be a stain.
    valleys = (
        classes > 2
        and count_classes(unshaded(shading), plateaus.jumps, floor, classes, shoulders=False) > 2
    )
    stains = stain_shading(cells, plateaus, floor, shading, CLEAR_PAGE[valleys] * (classes > 2))
    return stains if stains and count(stains) == 2 else shading
