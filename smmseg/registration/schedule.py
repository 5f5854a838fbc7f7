"""Coarse to fine: which resolutions a fit visits, and how hard it works at each."""

from collections.abc import Sequence
from contextlib import suppress
from math import log2

import numpy as np

from smmseg.image import Array
from smmseg.registration.ensemble import Alignment, Effort, align_by_mixture
from smmseg.registration.motion import magnification
from smmseg.registration.nmi import align_by_nmi
from smmseg.registration.pyramid import Pyramid
from smmseg.registration.sampling import NoOverlapError, View
from smmseg.registration.search import pixel_for
from smmseg.settings import RegisterSettings

COARSEST = {2: 32, 3: 20}  # Pixels across the first level of a fit that no search has prepared.
MIDDLE = {2: 128, 3: 48}  # The same after a search, and where agreement is judged.
BUDGET = 90_000  # Points times images at full resolution, for small images.
STEPS, UNPREPARED_STEPS = 8, 60
TOLERANCE, COARSE_TOLERANCE = 0.01, 0.03
DEBUG = False


def refine(pyramids: Sequence[Pyramid], poses: Array, settings: RegisterSettings) -> Array:
    """Return the poses of a group after fitting it level by level.

    The descent ends at a level that is less precise than the last, as in blurred or noisy images.
    """
    across = (MIDDLE if settings.search else COARSEST)[pyramids[0].dims]
    align = align_by_nmi if settings.method == "nmi" else align_by_mixture
    prepared = settings.search and settings.compare == "contrast" and settings.method != "nmi"
    samples, steps = _samples(pyramids, settings), STEPS if prepared else UNPREPARED_STEPS
    sizes = _pixel_sizes(pyramids, poses, pixel_for(pyramids, across))
    efforts = [Effort(samples // 4, steps, COARSE_TOLERANCE)] * (len(sizes) - 1)
    best = Alignment(poses, -np.inf)
    for pixel, effort in zip(sizes, [*efforts, Effort(samples, steps, TOLERANCE)], strict=True):
        with suppress(NoOverlapError):
            found = align(View(pyramids, best.poses, pixel), settings, effort)
            if DEBUG:
                print(pixel, found.precision)
            if prepared and found.precision < best.precision:
                break
            best = found
    return best.poses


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
    return int(BUDGET / len(pyramids) * np.clip((pixels / 2**16) ** 0.5, 1, 3))
