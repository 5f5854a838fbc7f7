"""Sharpen a fit of overviews on windows of the full images."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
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
from smmseg.workflows.register.inputs.members import Ensemble

WINDOWS = {2: (4, 384), 3: (3, 64)}  # By the number of axes: how many along each, and their side.
REACH = 2  # In pixels of the overview. A window that claims a larger shift has matched wrongly.
FEWEST = 8  # Matched windows, which determine any model with some to spare.
CLEARLY, NEGLIGIBLE = 2, 0.05  # A freer model must cut the residual by this factor, and in pixels.
MODELS: tuple[MotionModel, ...] = "translation", "rigid", "similarity", "affine", "projective"


@dataclass(frozen=True)
class Correction:
    """A motion of the reference's points, its model, and the mean distance that it leaves."""

    motion: Transform
    model: MotionModel
    misfit: float


def corrections(
    ensemble: Ensemble,
    transforms: Mapping[int, Transform],
    settings: RegisterSettings,
    model: str,
    mask: Image | None,
    step: int,
) -> dict[int, Correction]:
    """Return what should precede each transform, by the shifts left in windows of the overlap.

    Args:
        ensemble: The images.
        transforms: Those of the reference and of the images to correct, by position.
        settings: With `model="auto"`, windows may show a freer model than overviews could.
        model: The one that the overviews were fitted with.
        mask: On the ensemble's grid, True where the images are to be compared.
        step: The pixels that one of the coarsest overview spans.
    """
    allowed, found = [each for each in MODELS if each == model], {}
    if settings.model == "auto":
        allowed = [*MODELS[MODELS.index(allowed[0]) : -1]] or allowed
    for image in transforms.keys() - {ensemble.anchor}:
        matches = _matches(ensemble, transforms, image, settings, mask, step)
        if len(matches) >= FEWEST:
            fixed, moving = np.swapaxes(matches, 0, 1)
            found[image] = _narrowest(fixed, moving, allowed)
    return found


def freest(models: Iterable[str]) -> str:
    """Return the model that holds all of these."""
    return max(models, key=[*map(str, MODELS)].index)


def _matches(
    ensemble: Ensemble,
    transforms: Mapping[int, Transform],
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


def _narrowest(fixed: Array, moving: Array, models: Sequence[MotionModel]) -> Correction:
    def fitted(model: MotionModel) -> Correction:
        motion = fit_points(fixed, moving, model)
        misfit = np.linalg.norm(motion(fixed) - moving, axis=1).mean()
        return Correction(motion, model, float(misfit))

    fits = [fitted(model) for model in models]
    return next(fit for fit in fits if fit.misfit <= CLEARLY * fits[-1].misfit + NEGLIGIBLE)
