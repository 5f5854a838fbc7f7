"""Read DICOM as its NIfTI conversion."""

import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.dicom import series_at
from smmseg.io.formats.dicom.appearance import as_played, as_shown, photometric
from smmseg.io.formats.dicom.converter import convert
from smmseg.io.formats.dicom.truncation import cut_short
from smmseg.io.formats.format import scaled_pixels
from smmseg.io.formats.nifti import codec as nifti
from smmseg.io.raster import TRUNCATED, Admit, Raster

_CORRECTED = ("_Tilt_Eq_1", "_Eq_1", "_Tilt_1", "")  # For a tilted gantry, and uneven spacing.


def read(path: Path, format: str, admit: Admit, *, labels: bool) -> Raster:
    """Read a file alone, or a series. A picture with no place in the patient is read upright."""
    series = series_at(path)
    with TemporaryDirectory() as folder:
        if series:
            if cut := cut_short(series.files[0].parent):
                raise InputError(f"{cut.name}: {TRUNCATED}")
            _check(*series.convert(folder))
        else:
            _check(*convert(path, folder, "-s", "y"))
        raster = nifti.read(
            _chosen(Path(folder), series.stem if series else None), format, admit, labels=labels
        )
    if raster.geometry.shape == (1, 1):
        raise InputError("a DICOM file without pixels that dcm2niix can read")
    placed = raster.geometry.placement and raster.geometry.placement.stated
    file, *others = series.files if series else [path]
    if not (others or placed):
        raster = as_played(raster, file)
    geometry = raster.geometry
    if len(geometry.shape) == 2 and not (labels or others):
        raster = as_shown(raster, file)
    if len(geometry.shape) == 3 or placed:
        return raster
    return _as_picture(raster)


def _as_picture(raster: Raster) -> Raster:
    """Return a slice upright and with no position. A cine loop's outputs are ImageJ's TIFF."""
    grid = raster.geometry
    unit = None if set(grid.spacing) == {1} else grid.unit
    raster = replace(raster, geometry=Geometry(grid.shape, grid.spacing, unit)).upright(8)
    if len(raster.values) == 1:
        return raster
    from smmseg.io.formats.tiff.calibration import calibrated

    header = calibrated(raster.geometry, "imagej")
    return replace(raster, geometry=replace(raster.geometry, header=header))


def _check(succeeded: bool, log: str) -> None:
    if "missing images" in log.lower():
        raise InputError("some of its slices are missing; copy or export the series again")
    if succeeded:
        return
    if cut := re.search(r"not large enough to store image data: (.*)", log):
        file = Path(cut[1].strip())
        if file.exists() and photometric(file) == b"YBR_FULL_422":
            raise InputError("uncompressed YBR_FULL_422 is not supported; export it as RGB")
        raise InputError(f"{file.name}: {TRUNCATED}")
    said = [line for line in log.splitlines() if line.startswith(("Error", "Unsupported"))]
    cause = said[-1].removeprefix("Error: ") if said else "no reason given"
    raise InputError(
        f"dcm2niix cannot convert it; it is truncated or of a rare kind ({cause:.120})"
    )


def _chosen(folder: Path, stem: str | None) -> Path:
    """Return the image among the files that dcm2niix wrote, which include overlays and variants."""
    stems = sorted((file.stem for file in folder.glob("*.nii")), key=len)
    if not stems:
        raise InputError("a DICOM file without pixels that dcm2niix can read")
    stem = stem if stem in stems else stems[0]
    return next(folder / f"{stem}{end}.nii" for end in _CORRECTED if f"{stem}{end}" in stems)


def itk_space(path: Path, format: str, geometry: Geometry) -> Array:
    """Return the matrix from array indices to ITK's points, which are in LPS."""
    if geometry.world is None:
        return scaled_pixels(geometry, *reversed(geometry.spacing))
    return nifti.itk_space(path, format, geometry)
