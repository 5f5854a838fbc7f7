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
        score: How well its edges agree with those of its best partner, from 0 (as by chance)
            to 1.
    """

    ok: bool
    reason: str
    score: float


@dataclass(frozen=True)
class Registration:
    """An ensemble brought into register. Images are in the order given.

    Attributes:
        transforms: For each image, the map from points of the reference to its own points, as
            `resample` takes it. An image that did not register has one too, not to be trusted.
        verdicts: For each image, whether it registered.
        reference: The position of the reference, whose transform is the identity.
        settings: The settings used.
    """

    transforms: tuple[Transform, ...]
    verdicts: tuple[Verdict, ...]
    reference: int
    settings: RegisterSettings

    @property
    def ok(self) -> bool:
        """Whether every image registered."""
        return all(verdict.ok for verdict in self.verdicts)
