"""What `segment` returns."""

from dataclasses import dataclass
from math import prod
from typing import Self

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.segmentation.fit.mixture import FittedMixture
from smmseg.segmentation.measure.shading import Shading
from smmseg.segmentation.measure.survey import Survey, divided
from smmseg.settings import SegmentSettings
from smmseg.tiling import Box


@dataclass(frozen=True)
class ClassSummary:
    """One fitted class, in the units of the channels that were fitted.

    Attributes:
        label: Its number in the class map, from 1.
        name: The tissue, with the `tissues` setting.
        pixels: How many pixels it won.
        millilitres: Their volume, when the voxel size is known. With fractions, that of its
            shares.
        mean: μ, one value for each channel.
        scale: Σ, the scale matrix of a t component or the covariance of a Gaussian.
        degrees_of_freedom: ν, or None for a Gaussian.
        fractional_pixels: The sum of its shares of all the pixels, when fractions were asked for.
    """

    label: int
    name: str | None
    pixels: int
    millilitres: float | None
    mean: tuple[float, ...]
    scale: tuple[tuple[float, ...], ...]
    degrees_of_freedom: float | None
    fractional_pixels: float | None = None


@dataclass(frozen=True)
class Convergence:
    """How the fit ended.

    Attributes:
        converged: Whether the stopping rule was met within `max_iterations`.
        log_likelihoods: The data term of equation 14, per pixel, at each iteration. For a
            large image they are those of the sample that the components were fitted on.
        objective: The whole of equation 14, per pixel, at the end.
    """

    converged: bool
    log_likelihoods: tuple[float, ...]
    objective: float

    @property
    def iterations(self) -> int:
        """The number of EM iterations."""
        return len(self.log_likelihoods)


@dataclass(frozen=True, eq=False)
class Optics:
    """What was measured of the instrument.

    Attributes:
        blur: The σ of a Gaussian blur along each axis, in pixels; 0 where edges are sharp.
        shading: A gain for each channel, if there is a clear one.
        black: Shape (channels, 1): the value that the gain leaves alone. It is 0, up to rounding,
            unless the image has many negative values.
    """

    blur: tuple[float, ...]
    shading: Shading | None = None
    black: Array | None = None

    @classmethod
    def of(cls, survey: Survey) -> Self:
        """Return what a survey found, along the image's own axes and in its own units."""
        crop, scaling = survey.observed.crop, survey.observed.features.scaling
        blur = crop.in_image_order(survey.blur)
        if survey.shading is None or survey.black is None:
            return cls(blur)
        black = survey.black * scaling.spread[:, None] + scaling.offset[:, None]
        return cls(blur, survey.shading.transposed(np.argsort(crop.axes).tolist()), black)

    def gain(self, channels: int, box: Box) -> Array:
        """Return the (channels, *box) gain."""
        if self.shading is None:
            return np.ones((channels, *(span.stop - span.start for span in box)), np.float32)
        return self.shading.gain(box)

    def corrected(self, values: Array, box: Box) -> Array:
        """Return the (channels, *box) values that were fitted, without their shading."""
        if self.shading is None or self.black is None:
            return values
        return np.where(values != 0, divided(values, self.shading.gain(box), self.black), 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """All of a result but its arrays.

    Attributes:
        classes: A summary of each class, in label order.
        mixture: The classes as a value, with which `segment` can label other images.
        optics: The image's blur and shading.
        convergence: How the fit ended.
        notes: Decisions made for the user, such as the choice of K, one sentence each.
        problems: The ways in which the result is not what was asked for.
    """

    classes: tuple[ClassSummary, ...]
    mixture: FittedMixture
    optics: Optics
    convergence: Convergence
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()

    @property
    def settings(self) -> SegmentSettings:
        """The settings used, with K and the method's own values filled in."""
        return self.mixture.settings


@dataclass(frozen=True, eq=False, kw_only=True)
class Segmentation(Findings):
    """A label map, and the `Findings` behind it.

    Attributes:
        labels: Shape grid: the class map or, with the `regions` setting, the regions; 0 where
            there is no data or no mask.
        class_map: Shape grid: the classes 1..K. The same array as `labels` without `regions`.
        probabilities: Shape (K, *grid), the posteriors z, when they were asked for.
        fractions: The same shape: each class's share of each pixel, when they were asked for.
    """

    labels: Array
    class_map: Array
    probabilities: Array | None = None
    fractions: Array | None = None


def millilitres(voxels: float, geometry: Geometry) -> float | None:
    """Return the volume of some voxels, if their size is known."""
    measured = geometry.unit == "mm" and len(geometry.shape) == 3
    return voxels * prod(geometry.spacing) / 1000 if measured else None
