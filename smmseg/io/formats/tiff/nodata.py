"""How a TIFF file marks its missing pixels."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from smmseg.io.blocks.boxes import boxes
from smmseg.io.formats.tiff.header import TiffHeader
from smmseg.io.raster import Regions


@dataclass(frozen=True)
class Gaps:
    """Whether any pixel is missing, and the value that stands for one, if any can."""

    any: bool
    nodata: float | None

    @classmethod
    def of(cls, regions: Regions, labels: bool) -> Self:
        """Choose a value that no valid pixel has: the source's, if it can be."""
        layout = regions.layout
        dtype = np.dtype(layout.dtype)
        wanted = [layout.metadata.nodata, 0 if labels and layout.geometry.on_map else None]
        if isinstance(header := layout.geometry.header, TiffHeader):
            wanted.append(parsed_nodata(header.nodata))
        preferred = [value for value in wanted if value is not None and _fits(value, dtype)]
        usual = np.nan if dtype.kind == "f" else np.iinfo(dtype.name).min
        free = [*preferred, *[0] * labels, usual]
        missing = False
        for box in boxes(layout, regions.chunks):
            part = regions.part(box)
            missing = missing or not (part.valid is None or part.valid.all())
            where = True if part.valid is None else part.valid
            free = [value for value in free if not np.any(part.values == value, where=where)]
        return cls(missing, next((v for v in free if missing or v in preferred), None))


def parsed_nodata(text: object) -> float | None:
    """Parse GDAL's tag, also as a C library for Windows or for a comma's locale printed it."""
    spelt = re.sub(r"1\.#INF.*", "inf", str(text).replace(",", "."))
    try:
        return float("nan" if "#" in spelt else spelt)
    except ValueError:
        return None


def _fits(value: float, dtype: np.dtype[np.generic]) -> bool:
    if dtype.kind == "f":
        return not float(np.finfo(dtype.name).max) < abs(value) < np.inf
    return (
        float(value).is_integer() and np.iinfo(dtype.name).min <= value <= np.iinfo(dtype.name).max
    )
