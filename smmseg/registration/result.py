"""What `register` returns."""

from dataclasses import dataclass

from smmseg.settings import RegisterSettings
from smmseg.transforms.transform import Transform


@dataclass(frozen=True)
class Verdict:
    """Whether one image registered.

    Attributes:
        ok: Whether its transform can be trusted.
        reason: Why not, in words that can follow the image's name; empty when `ok`.
        score: How well it agrees with its partner, or with the mean of its series, from 0 (as by
            chance) to 1.
        misfit: The local misfit that is left, in the reference's pixels, or in millimetres in
            world space. It is 0 where none could be measured.
    """

    ok: bool
    reason: str
    score: float
    misfit: float = 0.0


@dataclass(frozen=True)
class Registration:
    """An ensemble brought into register. Images are in the order given.

    Attributes:
        transforms: For each image, the map from points of the reference to its own points, as
            `resample` takes it. An image that did not register has one too, not to be trusted.
        verdicts: For each image, whether it registered.
        reference: The position of the reference, whose transform is the identity. None if the
            transforms map from the ensemble's own middle, on the first image's grid.
        settings: The settings used.
        model: The motion model that was used, which is what `model="auto"` chose.
    """

    transforms: tuple[Transform, ...]
    verdicts: tuple[Verdict, ...]
    reference: int | None
    settings: RegisterSettings
    model: str

    @property
    def ok(self) -> bool:
        """Whether every image registered."""
        return all(verdict.ok for verdict in self.verdicts)
