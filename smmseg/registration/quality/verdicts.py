"""The verdict on each image, from how well it agrees with the others once all are fitted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain

from smmseg.image import Array
from smmseg.parallel import thread_map
from smmseg.registration.initialize.forest import Forest, Link, Pair
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.quality.agreement import CREDIBLE, Agreement, agreement
from smmseg.registration.quality.misfit import Misfit, local_misfit
from smmseg.registration.result import Verdict
from smmseg.transforms.matrices import relative


@dataclass(frozen=True, eq=False)
class Findings:
    """What comparing images at their final poses has shown.

    Attributes:
        confirmed: The sets of images that match, with no large misfit.
        misfits: Of each image that matches another, as lengths in the shared space.
    """

    confirmed: Forest
    misfits: dict[int, Misfit]


def compare(
    pyramids: Mapping[int, Pyramid],
    poses: Mapping[int, Array],
    sizes: Mapping[int, int],
    pairs: Iterable[Pair],
    reference: int,
) -> Findings:
    """Compare each image with the reference, and then, in order, the pairs that are still apart.

    Small misfits add up along a chain. So no other partner can vouch for an image that has a
    large one against the reference.
    """

    @cache
    def measured(pair: Pair) -> tuple[Link, Misfit]:
        images, pose = [pyramids[image] for image in pair], relative(poses[pair[1]], poses[pair[0]])
        link, unit = Link(pair, pose, agreement(images, pose)), images[0].zoom(poses[pair[0]])
        # A large misfit can be the very reason why an image does not match the reference.
        telling = link.agreement.holds or (reference in pair and link.agreement.overlap > 0.5)
        return link, local_misfit(images, pose, unit) if telling else Misfit()

    star = [(reference, image) for image in poses if image != reference and reference in poses]
    thread_map(measured, star)
    forest, misfits, settled = Forest(sizes), dict[int, Misfit](), set[int]()
    for pair in chain(star, pairs):
        if any(image not in poses or image in settled for image in pair) or not forest.apart(pair):
            continue
        link, misfit = measured(pair)
        forest.note(link)
        if misfit.large and reference in pair:
            settled |= set(pair) - {reference}
        elif not link.agreement.holds:
            continue
        for image in set(pair) - {reference}:
            if image not in misfits or misfits[image].large:
                misfits[image] = misfit
        if not misfit.large:
            forest.join(link)
    return Findings(forest, misfits)


@dataclass(frozen=True)
class Wording:
    """Puts a verdict into words.

    Attributes:
        unit: The name of the unit of misfit.
        unit_length: Its length in the shared space.
        model: The model that was asked for.
        masked: Whether the images were compared within a mask.
    """

    unit: str
    unit_length: float
    model: str
    masked: bool

    def verdict(self, registered: bool, best: Agreement, misfit: Misfit) -> Verdict:
        """Return the verdict on an image, given whether links connect it to the reference."""
        ok, length = registered and not misfit.large, misfit.length / self.unit_length
        reason = "" if ok else self._too_far(length) if misfit.large else self._unmatched(best)
        return Verdict(ok, reason, round(max(best.score, 0.0), 4), round(length, 3))

    def _too_far(self, length: float) -> str:
        found = f"its parts are still {length:.0f} {self.unit} or more off"
        if self.model == "deformable":
            return f"{found}: its shape differs too much, or needs a smaller stiffness"
        if self.model in ("auto", "projective"):
            return f"{found}: it is bent; use `model=deformable`, or a mask on one part"
        return f"{found}: it needs a freer model; use `model=auto` or `model=deformable`"

    def _unmatched(self, best: Agreement) -> str:
        if self.masked:
            return "it does not match the reference within the mask; try a larger one"
        if best.holds:
            return "it matches only images that did not register either; register those apart"
        if best.evidence >= CREDIBLE:
            return f"it overlaps the others too little ({best.overlap:.0%}); add one in between"
        freer = "`model=auto` or " if self.model in ("translation", "rigid", "similarity") else ""
        return f"it matches no other image: it is unrelated, or needs {freer}a starting transform"
