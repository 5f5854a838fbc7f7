"""One ensemble's registration: the attempts at its global motion, and then any warps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from smmseg.image import Array, Image
from smmseg.parallel import Progress, thread_map
from smmseg.registration.attempt import Attempt, Plan
from smmseg.registration.initialize.linking import pairs_to_try
from smmseg.registration.optimize.schedule import has_patches
from smmseg.registration.preprocess.spaces import physical_spaces, transforms
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.pyramid.views import MIDDLE
from smmseg.registration.quality.verdicts import Wording
from smmseg.registration.result import Registration, Verdict
from smmseg.registration.series.stacks import Stacker
from smmseg.settings import RegisterSettings
from smmseg.settings.registration import MotionModel
from smmseg.transforms.resampling import resample


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Images that are ready to be registered.

    Attributes:
        images: Grey, with what is not to be compared invalid.
        starts: By position: affine matrices from the reference's points, where they are known.
        reference: Its position.
        settings: How to register.
        masked: Whether the reference has a mask.
        progress: As for `register`.
    """

    images: Sequence[Image]
    starts: Mapping[int, Array]
    reference: int
    settings: RegisterSettings
    masked: bool
    progress: Progress

    def registered(self, in_middle: bool) -> Registration:
        """Return the transforms from the reference's points, or from the ensemble's middle."""
        pyramids, count = self._pyramids(), len(self.images)
        attempts = self._attempts(pyramids)
        best = next(attempts)
        while len(best.poses) < len(pyramids) and (again := next(attempts, None)):
            best = again if again.passed > best.passed else best
        self.progress(count, count)
        found = transforms(
            best.poses, self._spaces, self.reference, best.model if in_middle else None
        )
        verdicts = [self._blank(image, pyramids) or best.verdicts[image] for image in range(count)]
        if self.reference in pyramids and best.poses and self.reference not in best.poses:
            own = verdicts[self.reference]
            reason = f"{own.reason}; the others are aligned only with each other"
            verdicts[self.reference] = replace(own, reason=reason)
        reference = None if in_middle else self.reference
        result = Registration(tuple(found), tuple(verdicts), reference, self.settings, best.model)
        return self._warped(result, best) if self.settings.model == "deformable" else result

    @cached_property
    def _spaces(self) -> list[Array]:
        """The matrix from each image's points to the space in which it lies at rest."""
        spaces = physical_spaces([image.geometry for image in self.images])
        for image, start in self.starts.items():
            spaces[image] = spaces[self.reference] @ np.linalg.inv(start)
        return spaces

    @cached_property
    def _plan(self) -> Plan:
        settings, grid, done = self.settings, self.images[self.reference].geometry, 0
        model: MotionModel = "affine"
        if settings.model != "auto" and settings.model != "deformable":
            model = settings.model
        elif settings.model == "auto" and len(grid.shape) == 2:
            model = "projective"

        def advance(images: int) -> None:
            nonlocal done
            done = min(done + images, len(self.images) - 1)
            self.progress(done, len(self.images))

        unit = "mm" if grid.in_world_space else "pixels"
        length = float(np.linalg.norm(self._spaces[self.reference][:-1, :-1], axis=0).min())
        wording = Wording(unit, length, settings.model, self.masked)
        series = len(self.images) > settings.group_size
        return Plan(settings, model, self.reference, series, wording, advance)

    def _pyramids(self) -> dict[int, Pyramid]:
        """Return the pyramids of the images that are not blank, by position.

        Where order carries no meaning they are sorted by content, so that it cannot matter.
        """
        keep_order = self._plan.series or not self.settings.search

        def build(image: int) -> tuple[float, int, Pyramid]:
            pyramid = Pyramid(self.images[image], self._spaces[image])
            return 0 if keep_order else pyramid.fingerprint(), image, pyramid

        built = sorted(thread_map(build, range(len(self.images))))
        return {image: pyramid for _, image, pyramid in built if not pyramid.blank}

    def _attempts(self, pyramids: Mapping[int, Pyramid]) -> Iterator[Attempt]:
        """Yield attempts, each of which is needed only if the last left an image unplaced."""
        plan, settings = self._plan, self.settings
        if not plan.series or not settings.search:
            yield plan.attempt(pyramids)
        if not settings.search:
            return
        stacker = Stacker(
            pyramids,
            plan.model,
            narrow=settings.model == "auto",
            fewest=settings.group_size + 1 if plan.series else 3,
            reference=self.reference,
            masked=self.masked,
        )
        stacks = stacker.stacks() if has_patches(settings) else []
        if stacks or plan.series:
            yield plan.attempt(pyramids, stacks)
        if all(p.finest.values.size > (3 * MIDDLE[p.dims]) ** p.dims for p in pyramids.values()):
            yield plan.attempt(
                {image: each.by_texture() for image, each in pyramids.items()}, stacks
            )

    def _blank(self, image: int, pyramids: Mapping[int, Pyramid]) -> Verdict | None:
        if image not in pyramids:
            where = " within the mask" if self.masked and image == self.reference else ""
            return Verdict(False, f"it is blank{where}", 0.0)
        if len(pyramids) == 1 and not (self.masked and self.reference not in pyramids):
            return Verdict(False, "every other image is blank", 0.0)
        return None

    def _warped(self, result: Registration, attempt: Attempt) -> Registration:
        """Return the result with a warp for each image that has a pose, judged anew."""
        from smmseg.registration.deform import deform

        members, found = sorted(attempt.poses), list(result.transforms)
        home = self.reference
        if home not in members:
            return replace(result, model="deformable")
        warps = deform(
            [self.images[image] for image in members],
            [found[image] for image in members],
            None if result.reference is None else members.index(home),
            self.settings,
            self.progress,
            masked=self.masked,
        )
        pyramids = {}
        for image, warp in zip(members, warps, strict=True):
            found[image], source = warp, self.images[image]
            moved = resample(
                replace(source, values=source.values.astype("f4")), warp, self.images[home]
            )
            pyramids[image] = Pyramid(moved, self._spaces[home])
        still = {i: np.eye(each.dims + 1) for i, each in pyramids.items() if not each.blank}
        pairs = chain(*pairs_to_try(members, self._plan.series, []))
        anew = self._plan.judged(pyramids, still, dict.fromkeys(still, 1), pairs)
        # Frames that are too dim to be compared in pairs keep the verdict of their mean.
        verdicts = (
            new if (new := anew.get(image)) and (new.ok or new.misfit or not old.ok) else old
            for image, old in enumerate(result.verdicts)
        )
        return replace(
            result, transforms=tuple(found), verdicts=tuple(verdicts), model="deformable"
        )
