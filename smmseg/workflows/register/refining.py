"""Sharpen a fit of overviews on windows of the full images."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.registration import fit_points, register
from smmseg.settings import RegisterSettings
from smmseg.settings.registration import MotionModel
from smmseg.tiling import Box
from smmseg.transforms import Transform
from smmseg.transforms.windows import box_around, from_part, lattice, shared_points
from smmseg.workflows.apply.moving import Moving, Sampling
from smmseg.workflows.register.members import Ensemble

WINDOWS = {2: (4, 384), 3: (3, 64)}  # By the number of axes: how many along each, and their side.
REACH = 2  # In pixels of the overview. A window that claims a larger shift has matched wrongly.
FEWEST = 8  # Matched windows, which determine any model with some to spare.
CLEARLY, NEGLIGIBLE = 2, 0.05  # A freer model must cut the residual by this factor, and in pixels.
MODELS: tuple[MotionModel, ...] = "translation", "rigid", "similarity", "affine", "projective"


def refined(
    ensemble: Ensemble,
    transforms: Sequence[Transform],
    images: Sequence[int],
    settings: RegisterSettings,
    model: str,
    mask: Image | None,
    step: int,
) -> tuple[list[Transform], str]:
    """Correct the transforms of some images by the shifts that are left in windows of the overlap.

    Returns all the transforms, and the model. With `model="auto"` that may be freer than the one
    which the overviews of this `step` could tell.
    """
    better, allowed = list(transforms), [each for each in MODELS if each == model]
    if settings.model == "auto":
        allowed = [*MODELS[MODELS.index(allowed[0]) : -1]] or allowed
    chosen = allowed[0]
    for image in images:
        matches = _matches(ensemble, transforms, image, settings, mask, step)
        if len(matches) >= FEWEST:
            fixed, moving = np.swapaxes(matches, 0, 1)
            own, correction = _narrowest(fixed, moving, allowed)
            better[image], chosen = (
                transforms[image] @ correction,
                max(chosen, own, key=MODELS.index),
            )
    return better, chosen


def _matches(
    ensemble: Ensemble,
    transforms: Sequence[Transform],
    image: int,
    settings: RegisterSettings,
    mask: Image | None,
    step: int,
) -> list[tuple[Array, Array]]:
    """Return the middle of each window that matched, and where the image now shows its content."""
    grid, matches = ensemble.grid, []
    shifting = settings.updated({"model": "translation", "search": False})
    reach = REACH * step * np.linalg.norm(grid.index_to_point[:-1, :-1], axis=0).max()

    def window(image: int, box: Box) -> Image:
        member = ensemble.members[image]
        same = [transforms[image]] * len(member.file.members)
        return Moving(member.file.contents, same, grid, Sampling()).part(member.index, box)

    overlap = shared_points(transforms[image], grid, ensemble.members[image].geometry)
    for box in _windows(grid, box_around(overlap, grid)) if overlap.size else ():
        fixed = window(ensemble.anchor, box).masked(mask and mask.cropped(box))
        result = register([fixed, window(image, box)], shifting)
        middle = from_part(grid, box).map(lattice(fixed.geometry, 2)).mean(axis=1)
        shift = result.transforms[1].matrix[:-1, -1]
        if result.ok and np.linalg.norm(shift) < reach:
            matches.append((middle, middle + shift))
    return matches


def _windows(grid: Geometry, within: Box) -> list[Box]:
    count, side = WINDOWS[len(grid.shape)]
    spans = []
    for part in within:
        starts = np.unique(
            np.linspace(part.start, max(part.start, part.stop - side), count, dtype=int)
        )
        spans.append([slice(start, min(start + side, part.stop)) for start in starts.tolist()])
    return list(product(*spans))


def _narrowest(
    fixed: Array, moving: Array, models: Sequence[MotionModel]
) -> tuple[MotionModel, Transform]:
    fits = {model: fit_points(fixed, moving, model) for model in models}
    left = {m: np.linalg.norm(fit(fixed) - moving, axis=1).mean() for m, fit in fits.items()}
    model = next(m for m in models if left[m] <= CLEARLY * left[models[-1]] + NEGLIGIBLE)
    return model, fits[model]
