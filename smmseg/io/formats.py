"""The formats, and how a file's content or name tells which one it is."""

import re
from dataclasses import dataclass
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import BinaryIO, Protocol, cast

from smmseg.errors import InputError
from smmseg.image import Geometry, Image
from smmseg.io.headers import TiffHeader
from smmseg.io.raster import Admit, Raster

AnyPath = str | PathLike[str]


class Codec(Protocol):
    """What the module of each format provides. `labels` asks for numbers, not appearance."""

    def read(self, path: Path, format: str, admit: Admit, *, labels: bool) -> Raster: ...

    def write(self, file: BinaryIO, suffix: str, raster: Raster, *, labels: bool) -> None: ...


@dataclass(frozen=True)
class Format:
    """A file format.

    Attributes:
        name: What users call it.
        module: The module of this package that reads and writes it.
        signature: A pattern for its first bytes.
        suffixes: The suffixes that it is written under.
        read_only: Its other suffixes.
        picture_types: For a format of one grey or RGB picture, the data types that it holds.
        lossy: Whether it may change the values.
    """

    name: str
    module: str
    signature: bytes
    suffixes: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()
    picture_types: tuple[str, ...] | None = None
    lossy: bool = False

    @property
    def codec(self) -> Codec:
        """The module, which is imported with its library on first use."""
        return cast(Codec, import_module(f"smmseg.io.{self.module}"))

    def holds(self, raster: Raster) -> bool:
        """Whether the format has room for the raster's axes and data type."""
        if self.picture_types is None:
            return True
        frames, channels, *grid = raster.values.shape
        flat = frames == 1 and channels in (1, 3) and len(grid) == 2
        return flat and raster.values.dtype.name in self.picture_types


_PAIR = {".hdr": ".img", ".img": ".hdr", ".hdr.gz": ".img.gz", ".img.gz": ".hdr.gz"}
_8_BIT, _16_BIT = ("uint8",), ("uint8", "uint16")
# A NIfTI or Analyze header starts with its own size, 348 or 540, in either byte order.
_HEADER_SIZE = rb"\x5c\x01\0\0|\0\0\x01\x5c|\x1c\x02\0\0|\0\0\x02\x1c"

PNG = Format("PNG", "picture", rb"\x89PNG", (".png",), picture_types=_16_BIT)
FORMATS = (
    PNG,
    Format("JPEG", "picture", rb"\xff\xd8\xff", (".jpg", ".jpeg"), (), _8_BIT, lossy=True),
    Format("PNM", "netpbm", rb"P[1-6]\s", (".pgm", ".ppm", ".pnm"), (".pbm",), _16_BIT),
    Format("BMP", "picture", rb"BM....\0\0\0\0", read_only=(".bmp",)),
    Format("GIF", "picture", rb"GIF8[79]a", read_only=(".gif",)),
    Format("WebP", "picture", rb"RIFF....WEBP", read_only=(".webp",), lossy=True),
    Format("TIFF", "tiff", rb"II[*+]\0|MM\0[*+]", (".tif", ".tiff")),
    Format("NIfTI", "nifti", rb"\x1f\x8b|" + _HEADER_SIZE, (".nii", ".nii.gz"), tuple(_PAIR)),
)


def identify(path: Path) -> Format:
    """Return the format that a file's first bytes announce, whatever its name."""
    header, *_ = files = source_files(path)
    path.stat()
    for file in files:
        if not file.exists():
            raise InputError(f"{file.name}, the other half of this pair of files, is missing")
    with header.open("rb") as stream:
        start = stream.read(16)
    if not start:
        raise InputError("the file is empty")
    for format in FORMATS:
        if re.match(format.signature, start, re.DOTALL):
            return format
    names = ", ".join(format.name for format in FORMATS)
    raise InputError(f"not an image in a format that smmseg reads ({names} or Analyze)")


def suffix(path: AnyPath) -> str:
    """Return the suffix in lower case, counting ".nii.gz" as one."""
    return Path(path).name[len(stem(path)) :].lower()


def stem(path: AnyPath) -> str:
    """Return the file name without its suffix, counting ".nii.gz" as one."""
    path = Path(path)
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def is_image_name(path: AnyPath) -> bool:
    """Whether the suffix is one that images have. Both files of a pair qualify."""
    return any(suffix(path) in format.suffixes + format.read_only for format in FORMATS)


def source_files(path: AnyPath) -> list[Path]:
    """Return the files that hold an image: itself, or the .hdr and then the .img of a pair."""
    path = Path(path)
    if suffix(path) not in _PAIR:
        return [path]
    other = _PAIR[suffix(path)]
    partner = path.with_name(stem(path) + (other.upper() if path.suffix.isupper() else other))
    return [path, partner] if other.startswith(".img") else [partner, path]


def float_suffix(geometry: Geometry) -> str:
    """Return the suffix for any number of channels, of any data type, on this grid."""
    return ".tif" if geometry.world is None else ".nii.gz"


def label_suffix(geometry: Geometry) -> str:
    """Return the suffix for a label map in the same family of formats as its image."""
    calibrated = geometry.world is not None or isinstance(geometry.header, TiffHeader)
    return float_suffix(geometry) if calibrated or len(geometry.shape) == 3 else ".png"


def image_suffix(image: Image | Geometry) -> str:
    """Return the suffix that keeps an image's values and geometry, in its family if possible."""
    if isinstance(image, Geometry):
        return label_suffix(image)
    fits = PNG.holds(Raster.of(image))
    return label_suffix(image.geometry) if fits else float_suffix(image.geometry)
