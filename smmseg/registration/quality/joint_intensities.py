"""The joint intensity scatter plot of an ensemble, as data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smmseg.image import Array, Image
from smmseg.intensity.scaling import Scaling
from smmseg.mixture import Pixels, fit
from smmseg.registration.optimize.joint_mixture import mixture_model, start_by_intensity
from smmseg.registration.optimize.methods import METHODS
from smmseg.settings import RegisterSettings
from smmseg.transforms.matrices import affine, mapped
from smmseg.transforms.sampler import Sampler
from smmseg.transforms.transform import Transform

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
    scaling = Scaling.of(samples)
    pixels = Pixels(scaling.standardised(values, valid), valid)
    start = start_by_intensity(pixels, settings.classes)
    model = mixture_model(settings, dims, METHODS[settings.method].spatial)
    fitted = fit(pixels, start, model, max_iterations=30, tolerance=1e-3)
    components = scaling.restored(fitted.mixture.components)
    return JointIntensities(
        samples,
        components.means,
        components.scales,
        fitted.expectation.posteriors[:, valid].mean(axis=1, dtype=float),
    )


def _read(image: Image, transform: Transform, points: Array) -> tuple[Array, Array]:
    indices = (Transform(image.geometry.index_to_point).inverse() @ transform).map(points)
    values, valid = Sampler(image.gray().values, image.valid).linear(indices)
    return values[0], valid
