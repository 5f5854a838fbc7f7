"""The way from one grid to another through stored transforms, as one transform."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.io.records.transforms import Entry
from smmseg.io.records.whole_transforms import Stored
from smmseg.io.reprojection import by_map
from smmseg.transforms import Transform
from smmseg.transforms.windows import from_part, shared_points
from smmseg.workflows.apply.contents import Contents
from smmseg.workflows.apply.lookup import by_content, by_name, choices, named_entries


@dataclass(frozen=True)
class Leg:
    """One image of a transforms.json, or each of its frames, on its way to the reference."""

    stored: Stored
    entries: Sequence[Entry]

    @property
    def start(self) -> Geometry:
        """The image's grid."""
        return self.stored.record.geometry(self.entries[0])

    @property
    def end(self) -> Geometry:
        """The reference's whole grid."""
        return self.stored.record.geometry(self.stored.record.reference)

    @property
    def cropped_end(self) -> Geometry:
        """The grid that `register` wrote its images on."""
        return self.end.cropped(self.stored.record.box)

    @property
    def uncrop(self) -> Transform:
        """From the points of `cropped_end` to those of `end`."""
        return from_part(self.end, self.stored.record.box)

    def followed_by(self, stored: Stored, via: Path | None) -> "Leg":
        """Return the leg on which this one's reference goes further, in another file."""
        reference = self.stored.record.reference
        if via:
            entries = named_entries(stored, via)
        elif not (entries := by_content(stored, reference.path, reference.fingerprint)):
            namesakes = by_name(stored, reference.path, outputs=False)
            entries = [e for e in namesakes if not (e.fingerprint and reference.fingerprint)]
        if len(entries) > 1:
            entries = [entry for entry in entries if entry.frame == reference.frame]
        if not entries:
            raise InputError(
                f"{reference.name}, the reference of {self.stored.path}, was not registered in "
                f"{stored.path}; say with --via which image there lies as it does: "
                + choices(stored)
            )
        if entries[0] is stored.record.reference:
            raise InputError(
                f"{entries[0].name} is the reference of {stored.path} too, so that would not move "
                "it; register it with the other image as the reference"
            )
        return Leg(stored, entries[:1])


@dataclass(frozen=True)
class Route:
    """Legs in the order in which an image travels them, or with `inverse` in the opposite one."""

    legs: Sequence[Leg]
    inverse: bool

    @property
    def entries(self) -> list[Entry]:
        """Those whose verdicts matter: images that match only each other lead to no reference."""
        return [entry for leg in self.legs for entry in (*leg.entries, leg.stored.record.reference)]

    @property
    def goal(self) -> Entry:
        """The image on whose grid the route ends."""
        return self.legs[0].entries[0] if self.inverse else self.legs[-1].stored.record.reference

    @property
    def grid(self) -> Geometry:
        """The grid that it ends on."""
        return self.legs[0].start if self.inverse else self.legs[-1].cropped_end

    @cached_property
    def from_reference(self) -> list[Transform]:
        """For each frame, the map from points of the last whole reference to the first image's."""
        first = self.legs[0]
        rest = Transform.identity(len(first.entries[0].matrix) - 1)
        for leg, following in pairwise(self.legs):
            rest = rest @ _junction(leg, following)
            rest = rest @ following.stored.transform(following.entries[0])
        return [first.stored.transform(entry) @ rest for entry in first.entries]

    def to_source(
        self, contents: Contents, name: Path, *, any_grid: bool
    ) -> tuple[Contents, list[Transform]]:
        """Return a source, and for each frame the map from the points of `grid` to its own.

        With `any_grid`, a source that states its position need not be on the route's first grid.
        """
        last = self.legs[-1]
        if not self.inverse:
            start, transforms = self.legs[0].start, [t @ last.uncrop for t in self.from_reference]
        elif contents.geometry.shape == last.cropped_end.shape:
            start = last.cropped_end
            transforms = [(t @ last.uncrop).inverse() for t in self.from_reference]
        else:
            start, transforms = last.end, [t.inverse() for t in self.from_reference]
        if not any_grid or (onward := _by_position(start, contents.geometry, name)) is None:
            return contents.conformed(start, name), transforms
        return contents, [onward @ transform for transform in transforms]


def _by_position(start: Geometry, end: Geometry, name: object) -> Transform | None:
    """Return the map between two grids that are both in a scanner or both on a map."""
    if start.in_world_space and end.in_world_space:
        stated = all(grid.placement and grid.placement.stated for grid in (start, end))
        return Transform.identity(3) if stated or start.shape != end.shape else None
    if not (start.on_map and end.on_map):
        return None
    transform = by_map(start, end)
    if not shared_points(transform, start, end).size:
        raise InputError(f"{name} lies elsewhere on the map than the image that was registered")
    return transform


def _junction(leg: Leg, following: Leg) -> Transform:
    """Return the map from the points at which a leg starts to those at which the last one ended."""
    start, name = following.start, following.entries[0].name
    if len(start.shape) == len(leg.end.shape) and start.in_world_space == leg.end.in_world_space:
        if (transform := _by_position(start, leg.end, name)) is not None:
            return transform
        if start.shape == leg.end.shape:
            return Transform.identity(len(start.shape))
        if start.shape == leg.cropped_end.shape:
            return leg.uncrop
    raise InputError(
        f"{name} in {following.stored.path} is not on the grid of the reference of "
        f"{leg.stored.path}, so their transforms cannot be chained"
    )
