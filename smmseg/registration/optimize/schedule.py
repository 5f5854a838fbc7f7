"""Coarse to fine: which resolutions a fit visits, and how hard it works at each."""

from collections.abc import Sequence
from math import log2

import numpy as np

from smmseg.image import Array
from smmseg.registration.optimize.joint_mixture import Alignment, Effort
from smmseg.registration.optimize.methods import METHODS
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import (
    COARSEST,
    MIDDLE,
    NoOverlapError,
    View,
    finest_pixel,
    pixel_for,
)
from smmseg.settings import RegisterSettings
from smmseg.settings.registration import MotionModel

BUDGET = {2: 180_000, 3: 450_000}  # Points times images, and up to half as many more if large.
STEPS, UNPREPARED_STEPS = 8, 60
TOLERANCE = 0.03  # The last step, in pixels. It is taken, so far less than that is left.
CLEARLY_WORSE = 1.4  # A ratio of standard errors.
PRECISE = 0.004  # A standard error, in pixels, that more points need not lower.
FINE_SPACING = {2: 1.15, 3: 1.4}  # At full resolution. Fine texture is less biased than wide edges.


def efforts(
    pyramids: Sequence[Pyramid], poses: Array, settings: RegisterSettings
) -> dict[float, Effort]:
    """Return the effort at each pixel size, down to that of the least detailed image."""
    dims, samples = pyramids[0].dims, _samples(pyramids, settings)
    prepared = has_patches(settings) and settings.search
    steps, tolerance = (STEPS, TOLERANCE) if prepared else (UNPREPARED_STEPS, TOLERANCE / 3)
    finest = finest_pixel(pyramids, poses)
    coarsest = pixel_for(pyramids, poses, (MIDDLE if settings.search else COARSEST)[dims])
    coarser = [finest * 2**level for level in range(round(log2(coarsest / finest)), 0, -1)]
    rough, fine = (
        Effort(samples // 4, steps, 3 * tolerance),
        Effort(samples, steps, tolerance, FINE_SPACING[dims]),
    )
    return dict.fromkeys(coarser, rough) | {finest: fine}


def descend(
    pyramids: Sequence[Pyramid], poses: Array, model: MotionModel, settings: RegisterSettings
) -> Alignment:
    """Fit a group level by level, for as long as precision does not clearly fall, as with blur."""
    best = Alignment(poses, np.inf)
    for pixel, effort in efforts(pyramids, poses, settings).items():
        found = _aligned(View(pyramids, best.poses, pixel), model, settings, effort)
        if has_patches(settings) and found.standard_error > CLEARLY_WORSE * best.standard_error:
            break
        best = found
    return best


def finish(
    pyramids: Sequence[Pyramid], found: Alignment, model: MotionModel, settings: RegisterSettings
) -> Array:
    """Return a group's poses after fitting once more, if there is a reason.

    One is a narrower model. The other is noise, for which there are then more patches.
    """
    if found.information is None:
        return found.poses
    finest, effort = efforts(pyramids, found.poses, settings).popitem()
    if (
        has_patches(settings)
        and settings.samples == "auto"
        and found.standard_error > PRECISE * finest
    ):
        effort = Effort(3 * effort.samples, STEPS, TOLERANCE / 3, spread=0.5)
    elif found.information.motion.model == model:
        return found.poses
    view = View(pyramids, found.poses, found.information.pixel)
    return _aligned(view, model, settings, effort).poses


def _aligned(
    view: View, model: MotionModel, settings: RegisterSettings, effort: Effort
) -> Alignment:
    try:
        return METHODS[settings.method].align(view, model, settings, effort)
    except NoOverlapError:  # The verdict will say so.
        return Alignment(view.poses, np.inf)


def has_patches(settings: RegisterSettings) -> bool:
    """Return whether the settings compare local contrast, as the default does."""
    return METHODS[settings.method].joint and settings.compare == "contrast"


def _samples(pyramids: Sequence[Pyramid], settings: RegisterSettings) -> int:
    """Return the points to compare: more for fewer images, and for larger ones."""
    if settings.samples != "auto":
        return settings.samples
    pixels = min(pyramid.finest.values.size for pyramid in pyramids)
    return int(BUDGET[pyramids[0].dims] / len(pyramids) * np.clip((pixels / 2**16) ** 0.5, 1, 1.5))
