"""`register`: from images to transforms and verdicts."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count, pairwise

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.image import Array, Geometry, Image, as_image
from smmseg.parallel import thread_map
from smmseg.registration.agreement import Agreement
from smmseg.registration.forest import Forest, Link, Pair
from smmseg.registration.groups import fit_groups
from smmseg.registration.linking import ensemble_rounds, link, series_rounds
from smmseg.registration.pyramid import Pyramid
from smmseg.registration.result import Registration
from smmseg.registration.transform import Transform
from smmseg.registration.verdicts import confirm, verdict
from smmseg.settings import RegisterSettings


def register(
    images: Sequence[Image | ArrayLike],
    settings: RegisterSettings | None = None,
    *,
    reference: int = 0,
    mask: ArrayLike | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Registration:
    """Find the motion between the images of an ensemble, and whether each one registered.

    If the reference matches nothing, it is flagged and the others are still aligned with each
    other, where the first of them lies.

    Args:
        images: All 2-D or all 3-D. They may differ in size, type, channels and resolution. Give
            more than `settings.group_size` in their natural order, such as that of time.
        settings: The defaults if None.
        reference: The position of the image from whose points the transforms map.
        mask: On the reference's grid, nonzero where the images are to be compared.
        progress: Called with the number of steps done and their total.

    Raises:
        InputError: For fewer than two images, a mix of 2-D and 3-D, or an unusable mask.
    """
    settings = settings or RegisterSettings()
    ensemble = _checked(images, reference, mask)
    spaces = _physical_spaces([image.geometry for image in ensemble])
    built = thread_map(
        lambda entry: Pyramid(*entry, settings.despeckle), zip(ensemble, spaces, strict=True)
    )
    pyramids = {image: pyramid for image, pyramid in enumerate(built) if not pyramid.blank}
    if len(built) <= settings.group_size and settings.search:  # Let content decide the order.
        pyramids = dict(sorted(pyramids.items(), key=lambda entry: entry[1].fingerprint()))
    report, total, done = progress or (lambda done, total: None), 2 * len(ensemble) - 1, count(1)

    def advance() -> None:
        report(next(done), total)

    rounds = _rounds(pyramids, reference if mask is not None else None, settings.group_size)
    linked = _linked(pyramids, rounds, settings, advance)
    poses, links = {}, []
    if members := linked.main(reference):
        impartial = mask is None and settings.method != "nmi" and len(built) <= settings.group_size
        root = reference if reference in members and not impartial else members[0]
        links = list(linked.walk(root))
        poses = fit_groups(pyramids, root, links, settings, advance)
    confirmed = confirm(pyramids, poses, [*(link.pair for link in links), *sum(rounds, [])])
    registered = set(confirmed.main(reference))
    if not registered and reference in pyramids and len(pyramids) > 1:
        registered = {reference}  # With nothing to tell which is at fault, the others are.
    report(total, total)
    return Registration(
        _transforms(poses, spaces, reference, min(registered, default=reference)),
        tuple(
            verdict(image, image in registered, linked, confirmed) for image in range(len(built))
        ),
        reference,
        settings,
    )


def _checked(
    images: Sequence[Image | ArrayLike], reference: int, mask: ArrayLike | None
) -> list[Image]:
    ensemble = [as_image(image) for image in images]
    if len(ensemble) < 2:
        raise InputError(f"registration needs at least two images, not {len(ensemble)}")
    if len({len(image.geometry.shape) for image in ensemble}) > 1:
        raise InputError("2-D and 3-D images cannot be registered together")
    if not 0 <= reference < len(ensemble):
        raise InputError(f"the reference must be from 0 to {len(ensemble) - 1}, not {reference}")
    if mask is not None and not np.any(mask):
        raise InputError("the mask is empty")
    ensemble[reference] = ensemble[reference].masked(mask)
    return ensemble


def _physical_spaces(geometries: list[Geometry]) -> list[Array]:
    """Return the matrix from each image's points to lengths that compare across the ensemble.

    An image that states no pixel size is taken to have that of the first one that does.
    """
    stated = next((geometry.spacing[-1] for geometry in geometries if geometry.unit), 1.0)

    def space(geometry: Geometry) -> Array:
        if geometry.in_world_space:
            return np.eye(4)
        unstated = geometry.unit is None and set(geometry.spacing) == {1}
        return np.diag([*np.multiply(geometry.spacing[::-1], stated if unstated else 1), 1])

    return [space(geometry) for geometry in geometries]


def _rounds(pyramids: Mapping[int, Pyramid], masked: int | None, size: int) -> list[list[Pair]]:
    """Return the pairs to try, in rounds. A masked image says where to look, so it goes first."""
    if len(pyramids) > size:
        rounds = series_rounds(list(pyramids))
    else:
        rounds = ensemble_rounds(list(pyramids))
    if masked in pyramids:
        rounds.insert(0, [(masked, image) for image in pyramids if image != masked])
    return rounds


def _linked(
    pyramids: Mapping[int, Pyramid],
    rounds: list[list[Pair]],
    settings: RegisterSettings,
    on_join: Callable[[], None],
) -> Forest:
    """Return the images joined by the search or, without one, in a chain as they lie."""
    forest = Forest(pyramids, on_join)
    if settings.search and pyramids:
        link(forest, pyramids, rounds, settings.model)
    else:
        for pair in pairwise(pyramids):
            forest.join(Link(pair, np.eye(pyramids[pair[0]].dims + 1), Agreement()))
    return forest


def _transforms(
    poses: Mapping[int, Array], spaces: list[Array], reference: int, stand_in: int
) -> tuple[Transform, ...]:
    """Return maps from the reference's points. An image without a pose stays where it lies."""
    identity = np.eye(len(spaces[0]))
    to_shared = np.linalg.inv(poses.get(reference, poses.get(stand_in, identity)))
    moved = {image: pose @ to_shared for image, pose in poses.items() if image != reference}
    return tuple(
        Transform(np.linalg.solve(space, moved.get(image, identity) @ spaces[reference]))
        for image, space in enumerate(spaces)
    )
