"""One attempt at an ensemble: link its images, fit them and judge them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from smmseg.image import Array
from smmseg.registration.initialize.forest import Forest, Pair
from smmseg.registration.initialize.linking import link_by_search, link_in_place, pairs_to_try
from smmseg.registration.optimize.groups import fit_groups
from smmseg.registration.optimize.methods import METHODS
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.quality.agreement import Agreement
from smmseg.registration.quality.misfit import Misfit
from smmseg.registration.quality.verdicts import Wording, compare
from smmseg.registration.result import Verdict
from smmseg.registration.series.stacks import Stack
from smmseg.settings import RegisterSettings
from smmseg.settings.registration import MotionModel
from smmseg.transforms.motion import MODELS


@dataclass(frozen=True, eq=False)
class Attempt:
    """The poses of the images that found a place, each image's verdict, and the poses' model."""

    poses: dict[int, Array]
    verdicts: dict[int, Verdict]
    model: MotionModel

    @property
    def passed(self) -> int:
        """The number of images that registered."""
        return sum(verdict.ok for verdict in self.verdicts.values())


@dataclass(frozen=True)
class Plan:
    """How to register one ensemble, which can be attempted on different pyramids and stacks.

    Attributes:
        settings: As given.
        model: The freest motion allowed.
        reference: The position of the reference.
        series: Whether the images are too many to compare each with all.
        wording: It knows whether the reference has a mask. If so, all are first compared with it.
        advance: Called with the number of images that have just been fitted.
    """

    settings: RegisterSettings
    model: MotionModel
    reference: int
    series: bool
    wording: Wording
    advance: Callable[[int], None]

    def attempt(self, pyramids: Mapping[int, Pyramid], stacks: Sequence[Stack] = ()) -> Attempt:
        """Register the images, with each stack's mean in the place of its frames."""
        means = {self._place_of(stack): stack for stack in stacks}
        stacked = {frame for stack in stacks for frame in stack.members}
        sizes = {
            i: len(means[i].members) if i in means else 1
            for i in pyramids
            if i in means or i not in stacked
        }
        whole = self._solved(
            {i: means[i].pyramid() if i in means else pyramids[i] for i in sizes},
            sizes,
            list(means),
        )
        poses, verdicts = whole.poses, whole.verdicts
        for place, stack in means.items():
            pose, of_mean = poses.pop(place, None), verdicts.pop(place)
            if pose is not None:
                poses.update(zip(stack.members, stack.poses @ pose, strict=True))
            pixel = float(stack.grid.spacing.min())
            for frame, score, length in zip(
                stack.members, stack.scores.tolist(), stack.misfits.tolist(), strict=True
            ):
                own = self.wording.verdict(True, Agreement(score=score), Misfit(length, pixel))
                own = replace(own, misfit=max(own.misfit, of_mean.misfit))
                verdicts[frame] = own if of_mean.ok else of_mean
        models = whole.model, *(stack.model for stack in stacks)
        return Attempt(poses, verdicts, max(models, key=MODELS.index))

    def judged(
        self,
        pyramids: Mapping[int, Pyramid],
        poses: Mapping[int, Array],
        sizes: Mapping[int, int],
        pairs: Iterable[Pair],
    ) -> dict[int, Verdict]:
        """Return the verdicts on the images that have poses, trying the pairs in order."""
        reference = self.reference
        findings = compare(pyramids, poses, sizes, pairs, reference)
        registered = self._trusted(findings.confirmed) or [reference]
        return {
            image: self.wording.verdict(
                image in registered,
                findings.confirmed.best[image],
                findings.misfits.get(image, Misfit()),
            )
            for image in poses
        }

    def _place_of(self, stack: Stack) -> int:
        members = stack.members
        return self.reference if self.reference in members else members[len(members) // 2]

    def _trusted(self, forest: Forest) -> list[int]:
        """Return the main set, unless it agrees only outside the reference's mask."""
        members = forest.main(self.reference)
        return members if self.reference in members or not self.wording.masked else []

    def _solved(
        self, pyramids: Mapping[int, Pyramid], sizes: Mapping[int, int], means: Sequence[int]
    ) -> Attempt:
        settings, reference, masked = self.settings, self.reference, self.wording.masked
        hubs = [reference] if masked and reference in pyramids else means
        rounds = pairs_to_try(list(pyramids), self.series, hubs)
        linked = Forest(sizes)
        if settings.search and len(pyramids) > 1:
            link_by_search(linked, pyramids, rounds, self.model)
        else:
            link_in_place(linked, pyramids)

        members, tree = self._trusted(linked), []
        poses = {image: np.eye(pyramids[image].dims + 1) for image in members}
        model = MODELS[0] if settings.model == "auto" else self.model
        if len(members) > 1:
            anchored = self.series or masked or not METHODS[settings.method].joint
            tree = linked.walk(reference if anchored and reference in members else members[0])
            poses, model = fit_groups(pyramids, tree, self.model, settings, self.advance)

        # Where no two images agree, nothing tells which is at fault, and the reference is kept.
        verdicts = {
            image: self.wording.verdict(image == reference and not poses, best, Misfit())
            for image, best in linked.best.items()
        }
        pairs = chain((link.pair for link in tree), *rounds)
        return Attempt(poses, verdicts | self.judged(pyramids, poses, sizes, pairs), model)
