"""Coarse to fine: which resolutions a fit visits, and how hard it works at each."""

from contextlib import suppress
from dataclasses import replace
from math import log2

import numpy as np

from smmseg.image import Array
from smmseg.registration.agreement import Agreement, agreement
from smmseg.registration.ensemble import Alignment, Effort, align_by_mixture
from smmseg.registration.motion import magnification
from smmseg.registration.pyramid import Pyramid
from smmseg.registration.sampling import NoOverlapError, View
from smmseg.registration.search import coarsest_pixel
from smmseg.settings import RegisterSettings

ROUGH = {2: Effort(2000, 12, 0.05), 3: Effort(5000, 12, 0.05)}
ROUGH_LEVELS = 2  # The coarsest levels, on which pairs lock on.
ROUGH_CLASSES = 3
FINE_STEPS, FINE_TOLERANCE = 8, 0.01
THOROUGH_STEPS = 60
BUDGET = 90_000


def pixel_sizes(pyramids: list[Pyramid], poses: Array) -> list[float]:
    """Return the resolutions, from a thumbnail's down to that of the least detailed image."""
    pairs = zip(pyramids, poses, strict=True)
    finest = max(pyramid.finest.spacing.min() / magnification(pose) for pyramid, pose in pairs)
    halvings = max(round(log2(coarsest_pixel(pyramids) / finest) - 0.1), 0)
    return [float(finest * 2**level) for level in range(halvings, -1, -1)]


def lock_on(pair: list[Pyramid], pose: Array, settings: RegisterSettings) -> Array:
    """Return the pose of the second image in the first one's space, roughly, from a guess."""
    poses = np.array([np.eye(len(pose)), pose])
    settings = replace(settings, classes=min(settings.classes, ROUGH_CLASSES))
    with suppress(NoOverlapError):
        for pixel in pixel_sizes(pair, poses)[:ROUGH_LEVELS]:
            poses = _align(View(pair, poses, pixel), settings, ROUGH[pair[0].dims]).poses
    return np.asarray(poses[1] @ np.linalg.inv(poses[0]))


def judge(pair: list[Pyramid], pose: Array, enough: float) -> Agreement:
    """Return the best agreement of a pair at middle resolutions, stopping at `enough` evidence."""
    poses, best = np.array([np.eye(len(pose)), pose]), Agreement(-np.inf)
    for pixel in pixel_sizes(pair, poses)[: ROUGH_LEVELS + 1][:-3:-1]:
        best = max(best, agreement(View(pair, poses, pixel)))
        if best.evidence >= enough:
            break
    return best


def refine(pyramids: list[Pyramid], poses: Array, settings: RegisterSettings) -> Array:
    """Return the poses of a group after fitting it jointly, level by level.

    The descent ends early at a level that is less precise than the last, as in blurred or very
    noisy images.
    """
    sizes = pixel_sizes(pyramids, poses)
    if settings.search:
        sizes = sizes[min(ROUGH_LEVELS, max(len(sizes) - 2, 0)) :]
    samples = _samples(pyramids, settings)
    steps = FINE_STEPS if settings.search and settings.compare == "contrast" else THOROUGH_STEPS
    best = Alignment(poses, -np.inf)
    for pixel in sizes:
        last = pixel == sizes[-1]
        effort = (
            Effort(samples, steps, FINE_TOLERANCE) if last else Effort(samples // 4, steps, 0.03)
        )
        with suppress(NoOverlapError):
            found = _align(View(pyramids, best.poses, pixel), settings, effort)
            if DEBUG:
                print(pixel, found.precision)
            if found.precision < best.precision and settings.compare == "contrast":
                break
            best = found
    return best.poses


DEBUG = False


def _samples(pyramids: list[Pyramid], settings: RegisterSettings) -> int:
    """Return the points to compare: more for fewer images, and for larger ones."""
    if settings.samples != "auto":
        return settings.samples
    pixels = min(pyramid.finest.values.size for pyramid in pyramids)
    return int(BUDGET / len(pyramids) * np.clip((pixels / 2**16) ** 0.5, 1, 4))


def _align(view: View, settings: RegisterSettings, effort: Effort) -> Alignment:
    return align_by_mixture(view, settings, effort)
