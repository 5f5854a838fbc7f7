"""The list of formats, and which of them a file or a name belongs to."""

from pathlib import Path

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Image
from smmseg.io.formats import maps, nifti, pictures, tiff
from smmseg.io.formats.format import Format
from smmseg.io.names import AnyPath, suffix
from smmseg.io.raster import Raster

FORMATS = (*pictures.FORMATS, tiff.FORMAT, *maps.FORMATS, nifti.FORMAT)

Header = nifti.NiftiHeader | tiff.TiffHeader | maps.MapHeader
"""Headers are plain data: msgspec writes one as JSON and reads it back."""


def identify(path: Path) -> Format:
    """Return the format that a file's first bytes announce, whatever its name."""
    header, *_ = files = source_files(path)
    path.stat()
    for file in files:
        if not file.exists():
            raise InputError(f"{file.name}, the other half of this pair of files, is missing")
    with header.open("rb") as stream:
        start = stream.read(256)
    if not start:
        raise InputError("the file is empty")
    for format in FORMATS:
        if format.recognises(start):
            return format
    names = ", ".join(format.name for format in FORMATS)
    raise InputError(f"not an image in a format that smmseg reads ({names} or Analyze)")


def is_image_name(path: AnyPath) -> bool:
    """Whether the suffix is one that images have. Both files of a pair qualify."""
    return any(suffix(path) in format.suffixes + format.read_only for format in FORMATS)


def is_image(path: AnyPath) -> bool:
    """Whether a path is meant as one image."""
    return is_image_name(path) and not Path(path).is_dir()


def source_files(path: AnyPath) -> list[Path]:
    """Return the files that hold an image: itself, or the .hdr and then the .img of a pair."""
    named = (format for format in FORMATS if suffix(path) in format.read_only)
    return next((format.files(Path(path)) for format in named), [Path(path)])


def float_suffix(geometry: Geometry) -> str:
    """Return the suffix for any number of channels, of any data type, on this grid."""
    if geometry.header is not None:
        return geometry.header.suffix
    return ".tif" if geometry.world is None else ".nii.gz"


def label_suffix(geometry: Geometry) -> str:
    """Return the suffix for a label map in the same family of formats as its image."""
    plain = geometry.header is None and geometry.placement is None and len(geometry.shape) == 2
    return ".png" if plain else float_suffix(geometry)


def image_suffix(image: Image | Geometry) -> str:
    """Return the suffix that keeps an image's values and geometry, in its family if possible."""
    if isinstance(image, Geometry):
        return label_suffix(image)
    fits = pictures.PNG.holds(Raster.of(image).layout)
    return label_suffix(image.geometry) if fits else float_suffix(image.geometry)
