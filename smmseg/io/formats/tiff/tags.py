"""TIFF tags that are carried from one file to another without being interpreted here."""

from collections.abc import Iterable
from typing import Any

import numpy as np

Tags = dict[int, tuple[float, ...] | str]

NODATA, GDAL_METADATA, DESCRIPTION, XMP = 42113, 42112, 270, 700
GEO_TYPES = {33550: "d", 33922: "d", 34264: "d", 34735: "H", 34736: "d", 34737: "s", 50844: "d"}
"""GeoTIFF's tags and that of RPCs, with their types as `struct` names them."""
GEO_KEYS = (34735, 34736, 34737)
GDAL_TEXTS = (GDAL_METADATA, DESCRIPTION, 269, 306, 315, 316, 33432)
"""Where GDAL keeps metadata items: its own tag, and TIFF's for a title, a date and an author."""


def read_tags(page: Any, codes: Iterable[int]) -> Tags:
    """Return those of the tags that a page has, as numbers or as text."""

    def value(stored: Any) -> tuple[float, ...] | str:
        if isinstance(stored, str | bytes):
            return stored if isinstance(stored, str) else stored.decode("latin-1")
        return tuple(map(float, np.ravel(stored)))

    return {code: value(page.tags[code].value) for code in codes if code in page.tags}


def extratags(tags: Tags) -> list[Any]:
    """Return tags as tifffile writes them."""
    return [
        (code, "s", 0, value.encode(), True)
        if isinstance(value, str)
        else (code, kind, len(value), np.array(value, kind).tolist(), True)
        for code, value in tags.items()
        if value and (kind := GEO_TYPES.get(code, "s"))
    ]
