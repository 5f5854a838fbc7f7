"""The joint intensity scatter plot of an ensemble, as data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smmseg.image import Array, Image
from smmseg.mixture import Pixels, fit
from smmseg.registration.ensemble import mixture_model, start_by_intensity
from smmseg.registration.motion import affine
from smmseg.registration.resampling import Sampler
from smmseg.registration.transform import Transform, mapped
from smmseg.settings import RegisterSettings

POINTS = 20_000


@dataclass(frozen=True, eq=False)
class JointIntensities:
    """Grey values of D images at N shared points, and K components fitted to them.

    Everything is in the images' own units. N and K are 0 when the images do not overlap.

    Attributes:
        samples: Shape (D, N).
        means: Shape (K, D).
        covariances: Shape (K, D, D).
        proportions: Shape (K,).
    """

    samples: Array
    means: Array
    covariances: Array
    proportions: Array


def joint_intensities(
    images: Sequence[Image],
    transforms: Sequence[Transform],
    settings: RegisterSettings | None = None,
    reference: int = 0,
) -> JointIntensities:
    """Sample the images over the reference's grid, and fit the settings' mixture to the values."""
    settings, geometry = RegisterSettings.or_defaults(settings), images[reference].geometry
    shape, dims = np.array(geometry.shape), len(geometry.shape)
    step = int(np.ceil((shape.prod() / POINTS) ** (1 / dims)))
    to_point = geometry.index_to_point @ affine(step * np.eye(dims), np.zeros(dims))
    points = mapped(to_point, np.indices((*-(-shape // step), 1))[:-1])
    found = [_read(image, t, points) for image, t in zip(images, transforms, strict=True)]
    values, masks = map(np.array, zip(*found, strict=True))
    valid = np.logical_and.reduce(masks)
    samples, count = values[:, valid].astype(float), len(images)
    if samples.shape[1] <= settings.classes:
        return JointIntensities(
            samples[:, :0], np.empty((0, count)), np.empty((0, count, count)), np.empty(0)
        )
    centre, spread = samples.mean(axis=1), samples.std(axis=1)
    spread[spread == 0] = 1
    pixels = Pixels(np.zeros(values.shape, np.float32), valid)
    pixels.values[:, valid] = (samples - centre[:, None]) / spread[:, None]
    start, model = start_by_intensity(pixels, settings.classes), mixture_model(settings, dims)
    fitted = fit(pixels, start, model, max_iterations=30, tolerance=1e-3)
    components = fitted.mixture.components
    return JointIntensities(
        samples,
        components.means * spread + centre,
        components.scales * np.outer(spread, spread),
        fitted.expectation.posteriors[:, valid].mean(axis=1, dtype=float),
    )


def _read(image: Image, transform: Transform, points: Array) -> tuple[Array, Array]:
    indices = mapped(np.linalg.solve(image.geometry.index_to_point, transform.matrix), points)
    values, valid = Sampler(image.gray().values, image.valid).linear(indices)
    return values[0], valid
