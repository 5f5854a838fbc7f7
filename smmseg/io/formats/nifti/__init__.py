"""NIfTI-1, NIfTI-2, Analyze and FreeSurfer's MGH, which gzip makes an MGZ."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from msgspec import Struct

from smmseg.geometry import Placement
from smmseg.image import Array
from smmseg.io.formats.format import Format
from smmseg.io.names import stem, suffix

_PAIR = {".hdr": ".img", ".img": ".hdr", ".hdr.gz": ".img.gz", ".img.gz": ".hdr.gz"}
# A header starts with its own size, 348 or 540, in either byte order.
_HEADER_SIZE = rb"\x5c\x01\0\0|\0\0\x01\x5c|\x1c\x02\0\0|\0\0\x02\x1c"


class NiftiHeader(Struct, frozen=True, tag="nifti"):
    """The header of a NIfTI file, or that of another scan converted to one.

    Attributes:
        block: The header as stored, without extensions or free text.
        placed: Whether the file stated its position. Analyze only has a convention.
    """

    block: bytes
    placed: bool

    def __post_init__(self) -> None:
        if len(self.block) not in (348, 540):
            raise ValueError("a NIfTI header has 348 or 540 bytes")

    @property
    def suffix(self) -> str:
        """The suffix under which an output keeps the header."""
        return ".nii.gz"

    def placement(self, shape: tuple[int, ...], world: Array | None) -> Placement | None:
        """Return where a grid with this header lies in the scanner."""
        return None if world is None else Placement(world, stated=self.placed)

    def starting_at(self, corner: Sequence[int]) -> Self:
        """Return the header unchanged: its forms follow `Geometry.world` when it is written."""
        return self


def files(path: Path) -> list[Path]:
    """Return the files that hold an image: itself, or the .hdr and then the .img of a pair."""
    if suffix(path) not in _PAIR:
        return [path]
    other = _PAIR[suffix(path)]
    partner = path.with_name(stem(path) + (other.upper() if path.suffix.isupper() else other))
    return [path, partner] if other.startswith(".img") else [partner, path]


FORMAT = Format(
    "NIfTI",
    "nifti.codec",
    rb"\x1f\x8b|" + _HEADER_SIZE,
    (".nii", ".nii.gz"),
    tuple(_PAIR),
    files=files,
)
MGH = Format("MGZ", "nifti.codec", rb"\0\0\0\x01", read_only=(".mgz", ".mgh"))
