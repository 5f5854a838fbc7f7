"""All that is measured of one image before its classes are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.segmentation.measure.blur import blur_widths
from smmseg.segmentation.measure.class_count import are_peaks
from smmseg.segmentation.measure.clusters import Clusters
from smmseg.segmentation.measure.plateaus import Plateaus
from smmseg.segmentation.measure.shading import Cells, Shading
from smmseg.segmentation.measure.shading_choice import ShadingChoice
from smmseg.segmentation.prepare.observations import Observations
from smmseg.segmentation.prepare.sampling import Positions
from smmseg.settings import SegmentSettings

FLAT = 3  # A position is off the edges if its jump is at most so many times the median.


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
    def of(
        cls,
        observed: Observations,
        lines: Sequence[Array],
        settings: SegmentSettings,
        means: Array | None = None,
    ) -> Self:
        """Measure an image, whose own grid has these indices in the whole one.

        `means` are the (K, D) means of its classes, if those come from another image.
        """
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
        choice = ShadingChoice(cells, lit, observed, settings)
        shading = choice.best()
        if means is not None:
            shading = choice.suited_to((observed.features.apply(means.T) - black).T, shading)
        survey = replace(survey, shading=shading, black=black)
        return replace(survey, points=survey.unshaded(plateaus.values, observed.positions))

    def off_edges(self, classes: int) -> Self:
        """Keep only the flat positions, if edges fill a cluster, and K materials show without them.

        The foot of a blurred edge can outweigh a small class, or two dim ones beside a bright one.
        """
        observed, floor = self.observed, self.observed.noise.denoised_variance
        if classes == 2 or not any(self.blur) or observed.priors is not None:
            return self
        flat = self.jumps <= FLAT * np.median(self.jumps)
        if not are_peaks(Clusters.of(self.points[:, flat], floor, classes)):
            return self
        labels = Clusters.of(self.points, floor, classes).labels
        if (2 * np.bincount(labels, flat) >= np.bincount(labels)).all():
            return self
        observed = replace(observed, positions=tuple(at[flat] for at in observed.positions))
        return replace(self, observed=observed, points=self.points[:, flat], jumps=self.jumps[flat])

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
