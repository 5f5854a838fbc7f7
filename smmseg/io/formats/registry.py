"""The list of formats, and which of them a file or a name belongs to."""

import os
from pathlib import Path

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.io.formats import dicom, maps, metaimage, nifti, nrrd, pictures, tiff, zarr
from smmseg.io.formats.format import Format
from smmseg.io.names import AnyPath, suffix

FORMATS = (
    dicom.FORMAT,  # First, since its preamble may be that of a TIFF file.
    *pictures.FORMATS,
    tiff.FORMAT,
    *maps.FORMATS,
    nifti.FORMAT,
    nifti.MGH,
    nrrd.FORMAT,
    metaimage.FORMAT,
    zarr.FORMAT,
)
_OUTPUTS = "smmseg-out"  # Results of an earlier run must not turn a series into a batch.

Header = nifti.NiftiHeader | tiff.TiffHeader | maps.MapHeader | zarr.ZarrHeader
"""Headers are plain data: msgspec writes one as JSON and reads it back."""


def identify(path: Path) -> Format:
    """Return the format that a file's first bytes announce, whatever its name, or a folder's."""
    if claimed := _claiming(path):
        return claimed
    if path.is_dir():
        if several := [each for each in dicom.grouped(path) if dicom.FORMAT.claims(each)]:
            names = ", ".join(map(str, sorted(several)[:8])) + ", ..." * (len(several) > 8)
            raise InputError(f"it holds several DICOM series; name one of {names}")
        raise InputError("a directory, but neither a DICOM series nor a Zarr store")
    path.stat()
    header, *_ = files = own_files(path)
    for file in files:
        if not file.exists():
            raise InputError(f"{file.name}, which holds a part of it, is missing")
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
    """Whether a path is one image: a file named as one, DICOM with pixels, or a Zarr store.

    A folder of one DICOM series is an image if it holds fewer other images than slices.
    """
    path = Path(path)
    if not path.is_dir():
        if is_image_name(path) and suffix(path) not in dicom.FORMAT.read_only:
            return True
        if dicom.is_dicom(path):
            return dicom.has_pixels(path)
        return is_image_name(path) or dicom.FORMAT.claims(path)
    claimed = _claiming(path)
    return _is_only_a_series(path) if claimed is dicom.FORMAT else claimed is not None


def source_files(path: AnyPath) -> list[Path]:
    """Return every path that is read for an image: its `own_files`, and then its sidecars."""
    return [*own_files(path), *maps.sidecars(Path(path))]


def own_files(path: AnyPath) -> list[Path]:
    """Return the paths that hold an image. The first stands for it: itself, or a pair's .hdr."""
    named = (format for format in FORMATS if suffix(path) in format.read_only)
    format = _claiming(Path(path)) or next(named, None)
    return format.files(Path(path)) if format else [Path(path)]


def _is_only_a_series(folder: Path) -> bool:
    _, *own = dicom.FORMAT.files(folder)
    others = set(filter(Path.is_file, folder.rglob("[!.]*"))).difference(own)
    if any(dicom.is_dicom(file) and dicom.has_pixels(file) for file in others):
        return False
    inputs = (file for file in others if _OUTPUTS not in file.relative_to(folder).parts)
    return sum(map(is_image_name, inputs)) < len(own)


def _claiming(path: Path) -> Format | None:
    if os.path.isfile(path):
        return None
    return next((format for format in FORMATS if format.claims(path)), None)


def float_suffix(geometry: Geometry) -> str:
    """Return the suffix for any number of channels, of any data type, on this grid."""
    if geometry.header is not None:
        return geometry.header.suffix
    return ".tif" if geometry.world is None else ".nii.gz"


def label_suffix(geometry: Geometry) -> str:
    """Return the suffix for a label map in the same family of formats as its image."""
    plain = geometry.header is None and geometry.placement is None and len(geometry.shape) == 2
    return ".png" if plain else float_suffix(geometry)
