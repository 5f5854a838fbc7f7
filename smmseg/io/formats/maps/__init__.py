"""Georeferenced rasters, which GDAL reads. They are written as GeoTIFF."""

import re
from os.path import isfile
from pathlib import Path

from smmseg.io.formats.format import Format
from smmseg.io.formats.maps import vrt
from smmseg.io.formats.maps.header import MapHeader

__all__ = ["FORMATS", "MapHeader", "sidecars"]

FORMATS = (
    Format("JPEG 2000", "maps.codec", rb"\0\0\0\x0cjP  |\xffO\xffQ", read_only=(".jp2", ".j2k")),
    Format(
        "VRT",
        "maps.codec",
        rb"\s*(<\?xml[^>]*>\s*)?<VRTDataset",
        read_only=(".vrt",),
        files=vrt.files,
    ),
)

# QGIS leaves an .aux.xml of mere statistics beside every picture that it opens.
_MEANINGFUL = rb"<(SRS|GeoTransform|GCPList|NoDataValue|Scale|Offset|UnitType|Description)\b"


def sidecars(path: Path) -> list[Path]:
    """Return the files beside this one that give it a position, a mask or a calibration."""
    ending = path.suffix[1:]
    worlds = [f".{ending[:1]}{ending[-1:]}w", f".{ending}w", ".wld", ".rpb", "_rpc.txt"]
    names = [path.stem + spelt for end in worlds for spelt in (end.lower(), end.upper())]
    found = [file for name in (*names, f"{path.name}.msk") if isfile(file := path.parent / name)]
    auxiliary = path.parent / f"{path.name}.aux.xml"
    meaningful = isfile(auxiliary) and re.search(_MEANINGFUL, auxiliary.read_bytes())
    return [*found, auxiliary] if meaningful else found
