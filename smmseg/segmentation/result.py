"""What `segment` returns."""

from dataclasses import dataclass

from smmseg.image import Array
from smmseg.settings import SegmentSettings


@dataclass(frozen=True)
class ClassSummary:
    """One fitted class, in the units of the channels that were fitted.

    Attributes:
        label: Its number in the class map, from 1.
        name: The tissue, with the `tissues` setting.
        pixels: How many pixels it won.
        millilitres: Their volume, when the voxel size is known.
        mean: μ, one value for each channel.
        scale: Σ, the scale matrix of a t component or the covariance of a Gaussian.
        degrees_of_freedom: ν, or None for a Gaussian.
    """

    label: int
    name: str | None
    pixels: int
    millilitres: float | None
    mean: tuple[float, ...]
    scale: tuple[tuple[float, ...], ...]
    degrees_of_freedom: float | None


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
class Bias:
    """A fitted bias field.

    Attributes:
        field: Shape (channels, *grid): the gain at each pixel.
        origin: Shape (channels,): the value that the gain leaves alone. It is 0, up to rounding,
            unless the image has many negative values.
    """

    field: Array
    origin: Array

    def corrected(self, values: Array) -> Array:
        """Return the (channels, *grid) values that were fitted, without their bias."""
        origin = self.origin.reshape(-1, *[1] * (values.ndim - 1)).astype(self.field.dtype)
        result: Array = values + (values - origin) * (1 / self.field - 1) * (values != 0)
        return result


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A label map and the mixture behind it.

    Attributes:
        labels: Shape grid: the class map or, with the `regions` setting, the regions; 0 where
            there is no data or no mask.
        class_map: Shape grid: the classes 1..K. The same array as `labels` without `regions`.
        classes: A summary of each class, in label order.
        settings: The settings used, with K and the method's own values filled in.
        convergence: How the fit ended.
        notes: Decisions made for the user, such as the choice of K, one sentence each.
        probabilities: Shape (K, *grid), the posteriors z, when they were asked for.
        bias: The bias field, when `bias_degree` is set.
    """

    labels: Array
    class_map: Array
    classes: tuple[ClassSummary, ...]
    settings: SegmentSettings
    convergence: Convergence
    notes: tuple[str, ...] = ()
    probabilities: Array | None = None
    bias: Bias | None = None
