"""`deform`: from images and their global transforms to warps, coarse to fine."""

from collections.abc import Sequence
from itertools import count
from math import prod

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.parallel import Progress, thread_map
from smmseg.registration.deform.basis import Box
from smmseg.registration.deform.lattice import warps
from smmseg.registration.deform.stage import DETAIL, FIRST, SOFTEST, Ensemble, Stage
from smmseg.registration.preprocess.spaces import physical_spaces
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.settings import RegisterSettings
from smmseg.transforms.matrices import affine
from smmseg.transforms.transform import Transform

MOST_PIXELS, LONGEST_AXIS = 1_400_000, 2048  # Of the finest grid.
COARSEST = 20  # The coarsest grid is at least so many pixels across.
SURVEY = 48  # The grid on which the images' content is found is so many pixels across.
STEPS, FEWEST_STEPS, STEP_PIXELS = 40, 14, 8_000_000
HALF = 1.0


def deform(
    images: Sequence[Image],
    transforms: Sequence[Transform],
    reference: int | None,
    settings: RegisterSettings,
    progress: Progress | None = None,
    *,
    masked: bool = False,
) -> tuple[Transform, ...]:
    """Return the transforms with a warp each, fitted jointly. One that needs none stays as it is.

    Args:
        images: The ensemble. Invalid pixels are not compared.
        transforms: The matrices from the reference's points to each image's.
        reference: Its position. None for the ensemble's middle, on the first image's grid.
        settings: Of these, `stiffness` and `group_size` count.
        progress: Called with the number of steps done and their total.
        masked: Whether to compare the others too only where the reference is valid.
    """
    home, spaces = reference or 0, physical_spaces([image.geometry for image in images])
    pyramids = thread_map(lambda pair: Pyramid(*pair), zip(images, spaces, strict=True))
    members = [image for image, pyramid in enumerate(pyramids) if not pyramid.blank]
    if len(members) < 2 or (home not in members and (masked or reference is not None)):
        return tuple(transforms)
    ensemble = Ensemble(
        [pyramids[image] for image in members],
        [spaces[image] @ transforms[image].matrix for image in members],
        members.index(home) if masked else None,
        len(members) <= settings.group_size,
    )
    box = _content(ensemble, _whole(images[home].geometry, spaces[home]))
    if box is None:
        return tuple(transforms)
    stiffness = None
    if settings.stiffness != "auto":
        unit = 1.0 if images[home].geometry.unit == "mm" else float(box.finest.min())
        stiffness = settings.stiffness * unit / np.pi
    coefficients, spacing = _fitted(ensemble, box, stiffness, progress or (lambda *_: None))
    origin = None if reference is None else members.index(reference)
    found = warps([transforms[image] for image in members], coefficients, box, spacing, origin)
    return tuple((dict(enumerate(transforms)) | dict(zip(members, found, strict=True))).values())


def _whole(geometry: Geometry, space: Array) -> Box:
    to_point = geometry.index_to_point
    sizes = np.linalg.norm((space @ to_point)[:-1, :-1], axis=0)
    corner = np.full(len(sizes), -0.5)
    return Box(to_point @ affine(np.diag(1 / sizes), corner), sizes * geometry.shape, sizes)


def _content(ensemble: Ensemble, whole: Box) -> Box | None:
    """Return the box around the pixels that can be compared, if there are any."""
    survey = Stage(ensemble, whole, max(_width(whole) / SURVEY, _finest_pixel(whole)))
    contrasts, step = survey.contrasts(survey.extended()), survey.grid.spacing
    sloping = np.logical_or.reduce([each.slopes(step).any(axis=0) for each in contrasts])
    places = np.argwhere(survey.compared(contrasts) & sloping)
    if not len(places):
        return None
    low = np.floor(places.min(axis=0) * step / whole.finest) * whole.finest
    high = np.ceil((places.max(axis=0) + 1) * step / whole.finest) * whole.finest
    return whole.part(low, np.minimum(high, whole.extent))


def _fitted(
    ensemble: Ensemble, box: Box, given: float | None, progress: Progress
) -> tuple[Array, float]:
    """Return the warps' coefficients, and a spacing of nodes that is close enough to hold them."""
    finest = _finest_pixel(box)
    halvings = max(int(np.log2(_width(box) / finest / COARSEST)), 0)
    pixels = [finest * 2**level for level in range(halvings, -1, -1)]
    steps = [
        int(np.clip(STEP_PIXELS / prod(box.grid(pixel).shape), FEWEST_STEPS, STEPS))
        for pixel in pixels
    ]
    done, coefficients, stiffness = (
        count(1),
        np.zeros((0,) * (2 + len(box.extent))),
        FIRST * pixels[0] * HALF,
    )
    for pixel, length in zip(pixels, steps, strict=True):
        stage = Stage(ensemble, box, pixel)
        auto = given is None
        stiffness = max(given or stiffness / HALF, SOFTEST * pixel)
        coefficients, stiffness = stage.fit(
            stage.extended(coefficients),
            stiffness,
            auto,
            length,
            lambda: progress(next(done), sum(steps)),
        )
    return coefficients, max(DETAIL * finest * 0.75, stiffness / 2)


def _width(box: Box) -> float:
    """Return the second longest side, so that a thin slab counts by its face."""
    return float(np.sort(box.extent)[-2])


def _finest_pixel(box: Box) -> float:
    pixel = max(box.finest.min(), box.extent.max() / LONGEST_AXIS)
    while prod(box.grid(pixel).shape) > MOST_PIXELS:
        pixel *= 1.02
    return float(pixel)
