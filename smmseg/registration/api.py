"""`register`: from images to transforms and verdicts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Literal

from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.image import Array, Image, as_image, plain
from smmseg.parallel import serial_blas, thread_map
from smmseg.registration.initialize.forest import Forest
from smmseg.registration.initialize.linking import link_by_search, link_in_place, pairs_to_try
from smmseg.registration.optimize.groups import fit_groups
from smmseg.registration.optimize.methods import METHODS
from smmseg.registration.preprocess.borders import without_borders
from smmseg.registration.preprocess.spaces import physical_spaces, transforms
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import is_large
from smmseg.registration.quality.verdicts import confirm, verdicts
from smmseg.registration.result import Registration, Verdict
from smmseg.settings import RegisterSettings
from smmseg.transforms.transform import Transform, as_transform


@serial_blas()
def register(
    images: Sequence[Image | ArrayLike],
    settings: RegisterSettings | None = None,
    *,
    reference: int | Literal["mean"] = 0,
    mask: Image | ArrayLike | None = None,
    initial: Sequence[Transform | ArrayLike | None] | None = None,
    channel_axis: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **changes: object,
) -> Registration:
    """Find the motion between the images of an ensemble, and whether each one registered.

    If the reference matches nothing, it is flagged and the others are still aligned with each
    other, where the first of them lies. With a mask they are flagged instead.

    Args:
        images: All 2-D or all 3-D. They may differ in size, type, channels and resolution. Give
            more than `settings.group_size` in their natural order, such as that of time.
        settings: The defaults if None.
        reference: The position of the image from whose points the transforms map. With "mean"
            they map from the ensemble's own middle, on the first image's grid.
        mask: On the reference's grid, nonzero where the images are to be compared.
        initial: For each image, None or a transform from the reference's points to its own, such
            as `fit_points` gives. The fit starts there, and adds a motion of the model to it.
        channel_axis: The axis of each array that holds channels, if one does.
        progress: Called with the number of steps done and their total.
        changes: Fields of `RegisterSettings`, such as `model="affine"`, which override it.

    Raises:
        InputError: For fewer than two images, a mix of 2-D and 3-D, or an unusable mask.

    Examples:
        >>> import numpy as np
        >>> from scipy.ndimage import gaussian_filter
        >>> scene = gaussian_filter(np.random.default_rng(0).random((120, 120)), 2)
        >>> result = register([scene[:100, :100], -scene[3:103, 5:105]], model="translation")
        >>> result.ok, result.transforms[1]([50, 50]).round()
        (True, array([45., 47.]))

    References:
        The spatially constrained mixture of joint intensities: doi:10.1177/1729881416663367.
    """
    settings = RegisterSettings.or_defaults(settings, **changes)
    in_middle, reference = reference == "mean", 0 if reference == "mean" else reference
    ensemble = _checked([as_image(image, channel_axis) for image in images], reference, mask)
    if settings.despeckle:
        ensemble = without_borders(ensemble)
    ensemble[reference] = ensemble[reference].masked(mask)
    spaces = physical_spaces([image.geometry for image in ensemble])
    for image, start in enumerate(initial or ()):
        if start is not None:
            spaces[image] = spaces[reference] @ as_transform(start).inverse().matrix
    series = len(ensemble) > settings.group_size
    pyramids = _pyramids(ensemble, spaces, settings, keep_order=series or not settings.search)
    hub, report = None if mask is None else reference, progress or (lambda *_: None)
    for model in ("rigid", "affine") if settings.model == "auto" else (settings.model,):
        plan = _Plan(len(ensemble), reference, hub, settings.updated({"model": model}), report)
        poses, judged = plan.attempt(pyramids)
        if not any(verdict.misfit for verdict in judged):
            break
    if _passed(judged) < len(pyramids) and settings.search and is_large([*pyramids.values()]):
        again = plan.attempt({image: each.by_texture() for image, each in pyramids.items()})
        if _passed(again[1]) > _passed(judged):
            poses, judged = again
    found = transforms(poses, spaces, reference, in_middle)
    return Registration(found, judged, None if in_middle else reference, settings, model)


@dataclass(frozen=True)
class _Plan:
    """One ensemble's registration, which can be attempted on different pyramids.

    Attributes:
        hub: The image with a mask. It says where to compare, so all are first compared with it.
    """

    images: int
    reference: int
    hub: int | None
    settings: RegisterSettings
    report: Callable[[int, int], None]

    def attempt(self, pyramids: dict[int, Pyramid]) -> tuple[dict[int, Array], tuple[Verdict, ...]]:
        """Link the images, fit them, and judge them. Return their poses and verdicts."""
        settings, reference = self.settings, self.reference
        series = self.images > settings.group_size
        rounds = pairs_to_try(list(pyramids), series, self.hub)
        done, total = count(1), 2 * self.images - 1

        def advance() -> None:
            self.report(next(done), total)

        linked = Forest(pyramids, advance)
        if settings.search and pyramids:
            link_by_search(linked, pyramids, rounds, settings.motion)
        else:
            link_in_place(linked, pyramids)

        poses, tree = {}, []
        members, masked = linked.main(reference), self.hub is not None
        if members and (reference in members or not masked):
            anchored = series or masked or not METHODS[settings.method].joint
            tree = linked.walk(reference if anchored and reference in members else members[0])
            poses = fit_groups(pyramids, tree, settings, advance)

        pairs = chain((link.pair for link in tree), *rounds)
        confirmed = confirm(pyramids, poses, pairs, reference, settings.motion)
        self.report(total, total)
        return poses, verdicts(self.images, reference, linked, confirmed, masked)


def _passed(judged: Sequence[Verdict]) -> int:
    return sum(verdict.ok for verdict in judged)


def _checked(ensemble: list[Image], reference: int, mask: Image | ArrayLike | None) -> list[Image]:
    if len(ensemble) < 2:
        raise InputError(f"registration needs at least two images, not {len(ensemble)}")
    if len({len(image.geometry.shape) for image in ensemble}) > 1:
        raise InputError("2-D and 3-D images cannot be registered together")
    if not 0 <= reference < len(ensemble):
        raise InputError(f"the reference must be from 0 to {len(ensemble) - 1}, not {reference}")
    if mask is not None and not plain(mask).any():
        raise InputError("the mask is empty")
    return ensemble


def _pyramids(
    ensemble: list[Image], spaces: list[Array], settings: RegisterSettings, keep_order: bool
) -> dict[int, Pyramid]:
    """Return the pyramids of the images that are not blank, by position.

    Where order carries no meaning they are sorted by content, so that it cannot affect the result.
    """

    def build(image: int) -> tuple[float, int, Pyramid]:
        pyramid = Pyramid(ensemble[image], spaces[image], settings.despeckle)
        return 0 if keep_order else pyramid.fingerprint(), image, pyramid

    built = sorted(thread_map(build, range(len(ensemble))))
    return {image: pyramid for _, image, pyramid in built if not pyramid.blank}
