"""`deform`: from images and their global transforms to warps, coarse to fine."""

from collections.abc import Sequence
from itertools import count
from math import prod

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.parallel import Progress, serial_blas, thread_map
from smmseg.registration.deform.basis import Box
from smmseg.registration.deform.descent import Deformation, descend
from smmseg.registration.deform.lattice import warps
from smmseg.registration.deform.lenses import ALIKE, UNLIKE, Lens
from smmseg.registration.deform.polarity import signs_are_mixed
from smmseg.registration.deform.stage import Ensemble, Stage
from smmseg.registration.preprocess.spaces import physical_spaces
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.settings import RegisterSettings
from smmseg.transforms.matrices import affine
from smmseg.transforms.transform import Transform

MOST_PIXELS, LONGEST_AXIS = 1_400_000, 2048  # Of the finest grid.
COARSEST = 12  # The coarsest grid is at least so many pixels across.
SURVEY = 40  # The images are first looked over on a grid of so many pixels across.
MOST_STEPS, FEWEST_STEPS = 40, 14  # On one grid.
STEP_PIXELS = 6_000_000  # Between those bounds, steps times pixels.
CLOSEST_NODES = 1.5  # Of a stored warp, in pixels of the finest grid.
FIRST_STIFFNESS = 2.4  # In pixels of the coarsest grid.


@serial_blas()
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
    fitted = _fitted(ensemble, box, stiffness, progress or (lambda *_: None))
    spacing = max(CLOSEST_NODES * _finest_pixel(box), fitted.stiffness / 2)
    origin = None if reference is None else members.index(reference)
    starts = [transforms[image] for image in members]
    found = iter(warps(starts, fitted.coefficients, box, spacing, origin))
    return tuple(next(found) if image in members else own for image, own in enumerate(transforms))


def _whole(geometry: Geometry, space: Array) -> Box:
    """Return the box of a whole grid, given the matrix from its points to physical space."""
    to_point = geometry.index_to_point
    sizes = np.linalg.norm((space @ to_point)[:-1, :-1], axis=0)
    corner = np.full(len(sizes), -0.5)
    return Box(to_point @ affine(np.diag(1 / sizes), corner), sizes * geometry.shape, sizes)


def _content(ensemble: Ensemble, whole: Box) -> Box | None:
    """Return the box around the pixels that can be compared, if there are any."""
    survey = _survey(ensemble, whole)
    contrasts, step = survey.contrasts(survey.extended()), survey.grid.spacing
    compared = survey.compared(contrasts)
    places = np.argwhere(np.any([each.slopes(step, compared).any(0) for each in contrasts], axis=0))
    if not len(places):
        return None
    low = np.floor(places.min(axis=0) * step / whole.finest) * whole.finest
    high = np.ceil((places.max(axis=0) + 1) * step / whole.finest) * whole.finest
    return whole.part(low, np.minimum(high, whole.extent))


def _lens(ensemble: Ensemble, box: Box) -> Lens:
    survey = _survey(ensemble, box)
    contrasts = np.array([each.values for each in survey.contrasts(survey.extended())])
    return UNLIKE if signs_are_mixed(contrasts, survey.blur) else ALIKE[len(box.extent)]


def _survey(ensemble: Ensemble, box: Box) -> Stage:
    return Stage(ensemble, box, max(_width(box) / SURVEY, _finest_pixel(box)), UNLIKE)


def _fitted(ensemble: Ensemble, box: Box, given: float | None, progress: Progress) -> Deformation:
    """Fit on ever finer grids, with the stiffness that is given or else that of the evidence."""
    finest, lens, dims = _finest_pixel(box), _lens(ensemble, box), len(box.extent)
    halvings = max(int(np.log2(_width(box) / finest / COARSEST)), 0)
    pixels = [finest * 2**level for level in range(halvings, -1, -1)]
    sizes = np.array([prod(box.grid(pixel).shape) for pixel in pixels])
    steps = np.clip(STEP_PIXELS // sizes, FEWEST_STEPS, MOST_STEPS).tolist()
    done, total = count(1), sum(steps)
    still = np.zeros((len(ensemble.poses), dims, *[1] * dims), np.float32)
    fitted, stiffest = Deformation(still, FIRST_STIFFNESS * pixels[0]), float(box.extent.max())
    for pixel, length in zip(pixels, steps, strict=True):
        softest = max(min(given or 0, stiffest), lens.softest * pixel)
        bounds = softest, softest if given else max(softest, stiffest)
        stage = Stage(ensemble, box, pixel, lens)
        fitted = descend(stage, fitted, length, bounds, lambda: progress(next(done), total))
    progress(total, total)
    return fitted


def _width(box: Box) -> float:
    """Return the second longest side, so that a thin slab counts by its face."""
    return float(np.sort(box.extent)[-2])


def _finest_pixel(box: Box) -> float:
    """Return the size of the reference's pixels, or more if there would be too many."""
    pixel = max(box.finest.min(), box.extent.max() / LONGEST_AXIS)
    while prod(box.grid(pixel).shape) > MOST_PIXELS:
        pixel *= 1.02
    return float(pixel)
