"""Where each image lies before the fit: by the map, by a user's transform, or by landmarks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from smmseg.errors import InputError
from smmseg.io.records.transforms import Entry, closest_path, read_transforms
from smmseg.io.reprojection import by_map
from smmseg.registration import fit_points
from smmseg.registration.preprocess.spaces import physical_spaces
from smmseg.settings import RegisterSettings
from smmseg.transforms import Transform
from smmseg.workflows.paths.landmarks import in_both, read_landmarks
from smmseg.workflows.register.inputs.members import Ensemble, Member

Starts = dict[int, Transform]
"""By the position of an image, the map from points of the ensemble's grid to its own."""


def from_map(ensemble: Ensemble) -> Starts:
    """Return what the georeferencing says, if the reference has some."""
    grid, starts = ensemble.grid, Starts()
    for file in ensemble.files:
        if grid.on_map and file.contents.geometry.on_map:
            starts |= dict.fromkeys(file.members, by_map(grid, file.contents.geometry))
    return starts


def from_file(ensemble: Ensemble, path: Path) -> Starts:
    """Return the matrices that a file in the form of transforms.json gives for some images."""
    given = read_transforms(path)
    paths = [entry.path for entry in given.images]

    def entry_of(member: Member) -> Entry | None:
        entries = given.entries(closest_path(str(member.file.path.absolute()), paths) or "")
        return next((entry for entry in entries if entry.frame in (None, member.frame)), None)

    entries = {i: entry for i, entry in enumerate(map(entry_of, ensemble.members)) if entry}
    starts = {image: Transform(entry.matrix) for image, entry in entries.items()}
    unmoved = Transform.identity(len(ensemble.grid.shape))
    if not starts.keys() - {ensemble.anchor} or len(given.reference.matrix) != len(unmoved.matrix):
        raise InputError(f"{path}: has no {unmoved.dims}-D matrix for any image that is to move")
    from_anchor = starts.get(ensemble.anchor, unmoved).inverse()
    return {image: start @ from_anchor for image, start in starts.items()}


def from_landmarks(ensemble: Ensemble, names: Sequence[str], settings: RegisterSettings) -> Starts:
    """Return the motions of the model that best match each file's landmarks to the reference's."""
    files, anchor = ensemble.files, ensemble.members[ensemble.anchor].file
    marks = read_landmarks(names, [file.path for file in files], len(ensemble.grid.shape))
    position, starts = files.index(anchor), Starts()
    if position not in marks or len(marks) < 2:
        raise InputError(f"landmarks are needed for {anchor.path} and for at least one other image")
    spaces = [Transform(s) for s in physical_spaces([file.contents.geometry for file in files])]
    model: Any = settings.model.replace("deformable", "auto")
    for index in marks.keys() - {position}:
        fixed, moving = in_both(marks[position], marks[index])
        if not len(fixed):
            raise InputError(f"{files[index].path} has no landmark in common with {anchor.path}")
        motion = fit_points(spaces[position](fixed), spaces[index](moving), model)
        start = spaces[index].inverse() @ motion @ spaces[position]
        starts |= dict.fromkeys(files[index].members, start)
    return starts
