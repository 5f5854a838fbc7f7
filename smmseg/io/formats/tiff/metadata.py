"""What a TIFF file says about its values: nodata, channel names and an instrument's calibration."""

import re
from pathlib import Path
from typing import Any

import tifffile
from tifffile import COMPRESSION

from smmseg.io.formats.format import unturned
from smmseg.io.formats.tiff.calibration import entries_of, interval_of
from smmseg.io.formats.tiff.nodata import parsed_nodata
from smmseg.io.formats.tiff.tags import GDAL_METADATA, NODATA, XMP
from smmseg.metadata import Band, Metadata

# A lossy or obsolete scheme would change the values again, so its outputs are deflated.
_LOSSLESS: dict[int, str | None] = {
    COMPRESSION.NONE: None,
    COMPRESSION.LZW: "lzw",
    COMPRESSION.PACKBITS: "packbits",
    COMPRESSION.LZMA: "lzma",
    COMPRESSION.ZSTD: "zstd",
    COMPRESSION.LERC: "lerc",
}
# `cf` is the function from stored to calibrated values, with coefficients c0, c1... and `vunit`.
_IMAGEJ = re.compile(r"Info|Labels|LUTs|Ranges|Properties|mode|min|max|cf|c\d+|vunit|zeroclip")
_OME_CHANNEL = ("Color", "Fluor", "ContrastMethod", "IlluminationType", "AcquisitionMode")
_OME_CHANNEL_SIZES = ("EmissionWavelength", "ExcitationWavelength", "PinholeSize")
_CAMERA_TAGS = (271, 272, 34665, 34853, 50714)  # Make, model, EXIF, GPS and black level.
_MICROSCOPE_TAGS = (34118, 34119, 34680, 34682, 34683, 50431)  # Of Zeiss, FEI and Tescan.
_TEXT_TAGS = (*_MICROSCOPE_TAGS, GDAL_METADATA)


def read_metadata(file: tifffile.TiffFile, page: tifffile.TiffPage, path: Path) -> Metadata:
    """Return what the first page says. GDAL's own tag is carried as text, unless GDAL reads it."""
    entries, exif = entries_of(file), None
    if any(code in page.tags for code in _CAMERA_TAGS):
        from smmseg.io.formats.camera import tiff_exif

        exif = tiff_exif(path)
    return Metadata(
        nodata=parsed_nodata(page.tags.valueof(NODATA)),
        bands=_ome_bands(entries.get("Channel", [])),
        interval=interval_of(entries),
        compression=_LOSSLESS.get(page.compression, "zlib"),
        exif=exif,
        xmp=unturned(_stored(file, page.tags[XMP])) if XMP in page.tags else None,
        imagej={k: v for k, v in entries.items() if _IMAGEJ.fullmatch(k)},
        tiff_texts={c: _stored(file, page.tags[c]) for c in _TEXT_TAGS if c in page.tags},
    )


def imagej_entries(metadata: Metadata, channels: int, pages: int) -> dict[str, Any]:
    """Return the entries for an ImageJ file, without lists that are of another length."""
    lengths = {"Labels": pages, "LUTs": channels, "Ranges": 2 * channels}
    return {
        key: value
        for key, value in metadata.imagej.items()
        if key not in lengths or lengths[key] == (1 if _is_one(key, value) else len(value))
    }


def ome_entries(metadata: Metadata, channels: int) -> dict[str, Any]:
    """Return the entries for an OME file: each attribute that all its channels have."""
    bands = [{"Name": band.name, **band.tags} for band in metadata.bands]
    if len(bands) != channels:
        return {}
    shared = [key for key in bands[0] if all(band.get(key) for band in bands)]
    return {"Channel": {key: [band[key] for band in bands] for key in shared}}


def _is_one(key: str, value: Any) -> bool:
    """tifffile gives a single label or lookup table without a list around it."""
    return key != "Ranges" and not isinstance(value, list)


def _ome_bands(channels: Any) -> tuple[Band, ...]:
    keys = [*_OME_CHANNEL, *(key + unit for key in _OME_CHANNEL_SIZES for unit in ("", "Unit"))]
    bands = [
        Band(str(each.get("Name", "")) or None, tags={k: str(each[k]) for k in keys if k in each})
        for each in (channels if isinstance(channels, list) else [channels])
    ]
    return () if all(band == Band() for band in bands) else tuple(bands)


def _stored(file: tifffile.TiffFile, tag: tifffile.TiffTag) -> bytes:
    file.filehandle.seek(tag.valueoffset)
    return file.filehandle.read(tag.valuebytecount)
