"""`register`: from images to transforms and verdicts."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.image import Array, Image, as_image
from smmseg.parallel import thread_map
from smmseg.registration.linking import link
from smmseg.registration.pyramid import Pyramid
from smmseg.registration.result import Registration, Verdict
from smmseg.registration.schedule import refine
from smmseg.registration.transform import Transform
from smmseg.settings import RegisterSettings


def register(
    images: Sequence[Image | ArrayLike],
    settings: RegisterSettings | None = None,
    *,
    reference: int = 0,
    mask: ArrayLike | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Registration:
    """Find the motion between the images of an ensemble."""
    settings = settings or RegisterSettings()
    ensemble = [as_image(image) for image in images]
    if len(ensemble) < 2:
        raise InputError("registration needs at least two images")
    if len({len(image.geometry.shape) for image in ensemble}) > 1:
        raise InputError("2-D and 3-D images cannot be registered together")
    ensemble[reference] = ensemble[reference].masked(mask)
    spaces = [_to_space(image) for image in ensemble]
    pyramids = dict(
        enumerate(
            thread_map(
                lambda i: Pyramid(
                    ensemble[i], spaces[i] @ ensemble[i].geometry.index_to_point, settings.despeckle
                ),
                range(len(ensemble)),
            )
        )
    )
    usable = {i: p for i, p in pyramids.items() if not p.blank}
    forest = link(usable, [list(combinations(usable, 2))], settings, lambda: None)
    members = sorted(forest.sets.get(reference, [reference]))
    poses = {i: np.eye(len(spaces[0])) for i in pyramids}
    if len(members) > 1:
        found = refine(
            [pyramids[i] for i in members], np.array([forest.poses[i] for i in members]), settings
        )
        poses |= dict(zip(members, found, strict=True))
    back = np.linalg.solve(poses[reference], spaces[reference])
    transforms = tuple(Transform(np.linalg.solve(spaces[i], poses[i] @ back)) for i in pyramids)
    verdicts = tuple(
        Verdict(i in members, "" if i in members else "matches no other image", float(i in members))
        for i in pyramids
    )
    return Registration(transforms, verdicts, reference, settings)


def _to_space(image: Image) -> Array:
    geometry = image.geometry
    return np.eye(4) if geometry.in_world_space else np.diag([*geometry.spacing[::-1], 1])
