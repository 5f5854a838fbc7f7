"""Coarse to fine: which resolutions a fit visits, and how hard it works at each."""

from collections.abc import Sequence
from contextlib import suppress
from math import log2

import numpy as np

from smmseg.image import Array
from smmseg.registration.optimize.joint_mixture import Alignment, Effort
from smmseg.registration.optimize.methods import METHODS
from smmseg.registration.pyramid.levels import Pyramid, pixel_for
from smmseg.registration.pyramid.views import COARSEST, MIDDLE, NoOverlapError, View
from smmseg.settings import RegisterSettings
from smmseg.settings.registration import MotionModel
from smmseg.transforms.matrices import magnification, relative

BUDGET = {2: 180_000, 3: 450_000}  # Points times images, and up to half as many more if large.
QUICK_SAMPLES = 8000
STEPS, UNPREPARED_STEPS = 8, 60
TOLERANCE, COARSE_TOLERANCE = 0.01, 0.03
FINE_SPACING = {2: 1.15, 3: 1.4}  # At full resolution. Fine texture is less biased than wide edges.
CLEARLY_WORSE = 0.7  # The share of the last level's precision at which the descent ends.
PRECISE = 250  # A fit with less precision, per pixel, is polished,
POLISH = 3  # with so many times the points.


def refine(pyramids: Sequence[Pyramid], poses: Array, settings: RegisterSettings) -> Array:
    """Return the poses of a group after fitting it level by level.

    With patches, the descent ends at a level that is less precise than the last, as in blurred
    images, and a fit that noise leaves imprecise is polished with overlapping patches.
    """
    method = METHODS[settings.method]
    align, patches = method.align, method.joint and settings.compare == "contrast"
    steps = STEPS if patches and settings.search else UNPREPARED_STEPS
    thumbnail_size = (MIDDLE if settings.search else COARSEST)[pyramids[0].dims]
    *coarser, finest = _pixel_sizes(pyramids, poses, pixel_for(pyramids, thumbnail_size))
    samples = _samples(pyramids, settings)
    efforts = dict.fromkeys(coarser, Effort(samples // 4, steps, COARSE_TOLERANCE))
    efforts[finest] = Effort(samples, steps, TOLERANCE, FINE_SPACING[pyramids[0].dims])
    best, reached = Alignment(poses, -np.inf), finest
    for pixel, effort in efforts.items():
        with suppress(NoOverlapError):  # The verdict will say so.
            found = align(View(pyramids, best.poses, pixel), settings, effort)
            if patches and found.precision < CLEARLY_WORSE * best.precision:
                break
            best, reached = found, pixel
    if patches and settings.samples == "auto" and best.precision * finest < PRECISE:
        with suppress(NoOverlapError):
            effort = Effort(POLISH * samples, STEPS, TOLERANCE, spread=0.5)
            best = align(View(pyramids, best.poses, reached), settings, effort)
    return best.poses


def quick_fit(pair: Sequence[Pyramid], pose: Array, model: MotionModel) -> Array:
    """Return the pose of the second image in the first one's space, after a fit on few points."""
    settings = RegisterSettings(model=model, samples=QUICK_SAMPLES)
    first, second = refine(pair, np.array([np.eye(len(pose)), pose]), settings)
    return relative(second, first)


def _pixel_sizes(pyramids: Sequence[Pyramid], poses: Array, coarsest: float) -> list[float]:
    """Return the resolutions from about `coarsest` down to that of the least detailed image."""
    pairs = zip(pyramids, poses, strict=True)
    finest = max(pyramid.finest.spacing.min() / magnification(pose) for pyramid, pose in pairs)
    halvings = max(round(log2(coarsest / finest)), 0)
    return [float(finest * 2**level) for level in range(halvings, -1, -1)]


def _samples(pyramids: Sequence[Pyramid], settings: RegisterSettings) -> int:
    """Return the points to compare: more for fewer images, and for larger ones."""
    if settings.samples != "auto":
        return settings.samples
    pixels = min(pyramid.finest.values.size for pyramid in pyramids)
    return int(BUDGET[pyramids[0].dims] / len(pyramids) * np.clip((pixels / 2**16) ** 0.5, 1, 1.5))
