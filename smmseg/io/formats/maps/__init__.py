"""Georeferenced rasters, which GDAL reads. They are written as GeoTIFF."""

import re
from os.path import isfile
from pathlib import Path

from smmseg.io.formats.format import Format
from smmseg.io.formats.maps import vrt
from smmseg.io.formats.maps.header import MapHeader

__all__ = ["FORMATS", "MapHeader", "has_sidecar"]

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


def has_sidecar(path: Path) -> bool:
    """Whether a file beside this one gives it a position, a mask or a calibration."""
    ending = path.suffix[1:]
    worlds = [f".{ending[:1]}{ending[-1:]}w", f".{ending}w", ".wld", ".rpb", "_rpc.txt"]
    names = [path.stem + spelt for end in worlds for spelt in (end.lower(), end.upper())]
    if any(isfile(path.with_name(name)) for name in [*names, f"{path.name}.msk"]):
        return True
    auxiliary = path.with_name(f"{path.name}.aux.xml")
    return isfile(auxiliary) and bool(re.search(_MEANINGFUL, auxiliary.read_bytes()))
