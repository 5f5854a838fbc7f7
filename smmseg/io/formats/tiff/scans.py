"""A scan's position, which TIFF has no tag for. It is kept as text, as the name of the page."""

import re
from typing import Any

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.io.formats.tiff.tags import Tags

_PAGE_NAME = 285
_TITLE = "index to RAS mm:"
_TEXT = re.compile(_TITLE + r"((?: -?\d+\.?\d*(?:e[-+]\d+)?){12})")


def world_tags(geometry: Geometry) -> Tags:
    """Return the tag that holds the first three rows of `world`, if the grid states one."""
    if geometry.world is None or not (geometry.placement and geometry.placement.stated):
        return {}
    return {_PAGE_NAME: " ".join([_TITLE, *map(repr, np.ravel(geometry.world)[:12].tolist())])}


def read_world(page: Any) -> Array | None:
    """Return the matrix that `world_tags` stored, if the page has one."""
    if not (found := _TEXT.fullmatch(str(page.tags.valueof(_PAGE_NAME)))):
        return None
    world = np.array([*found[1].split(), 0, 0, 0, 1], float).reshape(4, 4)
    return world if np.linalg.det(world) else None
