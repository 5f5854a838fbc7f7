"""From an ensemble's files to transforms between their points, through views of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from smmseg.image import Image
from smmseg.parallel import Progress
from smmseg.registration import Verdict, register
from smmseg.registration.preprocess.spaces import physical_spaces
from smmseg.settings import RegisterSettings
from smmseg.transforms import Transform, resample
from smmseg.transforms.matrices import magnification
from smmseg.workflows.apply.contents import View
from smmseg.workflows.register.fit.footprints import Footprints, view_on_map
from smmseg.workflows.register.fit.refining import corrections, freest
from smmseg.workflows.register.inputs.members import Ensemble
from smmseg.workflows.register.inputs.starts import Starts

SEARCH_ANYWAY = "`ignore_map=True` searches regardless"


@dataclass(frozen=True)
class Fit:
    """For each image, the map from points of the ensemble's grid to its own, and its verdict."""

    transforms: Sequence[Transform]
    verdicts: Sequence[Verdict]
    model: str


def fit_ensemble(
    ensemble: Ensemble,
    settings: RegisterSettings,
    *,
    on_map: Starts,
    given: Starts,
    mask: Image | None,
    progress: Progress | None,
) -> Fit:
    """Register the images, but for those that the map puts apart from the reference.

    Args:
        ensemble: The images.
        settings: How to register.
        on_map: Where their georeferencing puts them.
        given: Where the user does, which overrides the map.
        mask: On the ensemble's grid, True where the images are to be compared.
        progress: As for `register`.
    """
    members, anchor, starts = ensemble.members, ensemble.anchor, on_map | given
    views, apart = _views(ensemble, on_map, given)
    transforms = resting(ensemble, starts)
    verdicts = [Verdict(False, apart.get(image, ""), 0) for image in range(len(members))]
    if not views:
        return Fit(transforms, verdicts, settings.model.replace("auto", "translation"))

    base, step = views[anchor], max(view.step for view in views.values())
    # An overview's pixel size means nothing beside an image that states none, so say where it lies.
    initial = [
        _start(base, view, transforms[image]) if image in starts or step > 1 else None
        for image, view in views.items()
    ]
    result = register(
        [view.image for view in views.values()],
        settings,
        reference="mean" if ensemble.reference is None else list(views).index(anchor),
        mask=mask and resample(mask, base.to_file, base.image, labels=True),
        initial=initial,
        progress=progress,
    )
    from_base, pixel = base.to_file.inverse(), magnification(base.to_file.matrix)
    for image, found, verdict in zip(views, result.transforms, result.verdicts, strict=True):
        if image != ensemble.reference:
            transforms[image] = views[image].to_file @ found @ from_base
        verdicts[image] = replace(verdict, misfit=verdict.misfit * pixel)
    model = result.model
    if step > 1 and model != "deformable":
        trusted = {i: transforms[i] for i in views if verdicts[i].ok or i == anchor}
        for image, rest in corrections(ensemble, trusted, settings, model, mask, step).items():
            transforms[image] = transforms[image] @ rest.motion
            verdicts[image] = replace(verdicts[image], misfit=rest.misfit)
            model = freest([model, rest.model])
    return Fit(transforms, verdicts, model)


def resting(ensemble: Ensemble, starts: Starts) -> list[Transform]:
    """Return the map to each image where it lies: at its start, or else corner on corner."""
    spaces = physical_spaces([file.contents.geometry for file in ensemble.files])
    own = spaces[ensemble.files.index(ensemble.members[ensemble.anchor].file)]
    lying = [Transform(np.linalg.solve(space, own)) for space in spaces]
    pairs = zip(ensemble.files, lying, strict=True)
    return [starts.get(image, rest) for file, rest in pairs for image in file.members]


def _start(base: View, view: View, start: Transform) -> Transform | None:
    """Return a start as a matrix between two views, or None if they lie so without one."""
    between = Transform(base.to(view, start).matrix)
    alike = base.image.geometry.spacing == view.image.geometry.spacing
    return None if alike and between.is_identity else between


def _views(
    ensemble: Ensemble, on_map: Starts, given: Starts
) -> tuple[dict[int, View], dict[int, str]]:
    """Return what to fit of each image, and why the others are left out."""
    members, anchor, grid = ensemble.members, ensemble.anchor, ensemble.grid
    placed = on_map.keys() - (given.keys() - {anchor})
    if not on_map or all(start.is_identity for start in on_map.values()):
        return {image: member.view for image, member in enumerate(members)}, {}
    footprints = Footprints.of(ensemble, {image: on_map[image] for image in placed})
    apart = {
        image: f"on the map it lies {_distance(footprints, image, ensemble)}; {SEARCH_ANYWAY}"
        for image in placed - footprints.joined_to(anchor, placed)
    }
    if len(apart) == len(members) - 1:
        return {}, apart | {anchor: "no other image overlaps it on the map"}
    views = {
        image: view_on_map(member, on_map[image], grid, footprints.wanted(image))
        if image in placed
        else member.view
        for image, member in enumerate(members)
        if image not in apart
    }
    return views, apart


def _distance(footprints: Footprints, image: int, ensemble: Ensemble) -> str:
    grid = ensemble.grid
    gap = float(np.linalg.norm(footprints.gap(image, ensemble.anchor) * grid.spacing[::-1]))
    if not (np.isfinite(gap) and grid.placement and grid.placement.crs):
        return "apart from the reference"
    length = f"{gap / 1000:,.1f} km" if gap > 999 else f"{gap:.0f} m"
    return f"{length} from the reference"
