"""What a `register` job found, from which each of its files is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from smmseg.geometry import Geometry
from smmseg.image import Image
from smmseg.io.records.transforms import TransformFile
from smmseg.metrics.displacement import offsets
from smmseg.tiling import Box
from smmseg.transforms import Transform
from smmseg.transforms.windows import from_part
from smmseg.workflows.apply.moving import Moving, Sampling
from smmseg.workflows.register.inputs.members import Ensemble, File


@dataclass(frozen=True, eq=False)
class Outcome:
    """An ensemble in register.

    Attributes:
        ensemble: The images.
        before: For each, the map from points of the ensemble's grid to its own, as it lay.
        after: The same, as it was fitted.
        record: What transforms.json says.
        sampling: How pixels are taken.
    """

    ensemble: Ensemble
    before: Sequence[Transform]
    after: Sequence[Transform]
    record: TransformFile
    sampling: Sampling

    @cached_property
    def grid(self) -> Geometry:
        """The grid of the outputs: the reference's, cropped if that was asked for."""
        return self.ensemble.grid.cropped(self.record.box)

    @cached_property
    def moving(self) -> dict[File, Moving]:
        """Each file on its way to that grid."""
        uncrop = from_part(self.ensemble.grid, self.record.box)
        transforms = self.after if uncrop.is_identity else [t @ uncrop for t in self.after]
        return {
            file: Moving(
                file.contents, [transforms[i] for i in file.members], self.grid, self.sampling
            )
            for file in self.ensemble.files
        }

    @property
    def distances(self) -> list[float]:
        """How far each image was moved from where it lay, on average over the reference."""
        undone = {start: start.inverse() for start in set(self.before)}
        moves = [undone[start] @ end for start, end in zip(self.before, self.after, strict=True)]
        return offsets(moves, self.ensemble.grid)

    def moved(self, image: int, box: Box) -> Image:
        """Return one image in a box of that grid."""
        member = self.ensemble.members[image]
        return self.moving[member.file].part(member.index, box)
