"""How a picture or a cine loop is meant to be shown, which dcm2niix leaves to the viewer."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.io.raster import Raster, looked_up

_PHOTOMETRIC = re.compile(rb"\x28\0\x04\0(?:CS..|..\0\0)([A-Z_\d]+)", re.DOTALL)
_PALETTE = re.compile(rb"\x28\0[\x01-\x03]\x12(?:OW\0\0)?(...\0)", re.DOTALL)  # With its length.
# FrameTime, or FrameTimeVector, whose first step is 0. Both are in milliseconds.
_FRAME_TIME = re.compile(
    rb"\x18\0[\x63\x65]\x10(?:DS..|..\0\0) *(?:0\.?0* *\\ *)?(\d+\.?\d*)", re.DOTALL
)


def photometric(path: Path) -> bytes | None:
    """Return the first word of the photometric interpretation, such as b"MONOCHROME1"."""
    found = _PHOTOMETRIC.search(path.read_bytes())
    return found[1] if found else None


def as_played(raster: Raster, path: Path) -> Raster:
    """Return a volume as a time series if the file gives a time between its frames."""
    grid = raster.geometry
    if len(grid.shape) == 2 or not (found := _FRAME_TIME.search(path.read_bytes())):
        return raster
    plane = Geometry(grid.shape[:2], grid.spacing[:2], grid.unit)
    series = raster.rearranged(lambda array: np.moveaxis(array[0], -1, 0), plane)
    return replace(series, metadata=replace(raster.metadata, interval=float(found[1]) / 1000))


def as_shown(raster: Raster, path: Path) -> Raster:
    """Return a picture with its palette applied, or inverted if its lowest value is white."""
    values, kind = raster.values, photometric(path)
    if kind == b"MONOCHROME1":
        return replace(raster, values=values.max() - values + values.min())
    if kind == b"RGB" and not raster.colour:
        raise InputError("colour of more than 8 bits is not supported; export it as TIFF")
    if kind != b"PALETTE":
        return raster
    content = path.read_bytes()
    tables = [
        np.frombuffer(content, "<u2", int.from_bytes(tag[1], "little") // 2, tag.end())
        for tag in list(_PALETTE.finditer(content))[:3]
    ]
    if len(tables) < 3 or len(tables[0]) <= values.max():
        raise InputError("its kind of colour palette is not supported; export it as RGB")
    palette = np.transpose(tables)
    palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
    colours = looked_up(palette, values[:, 0].astype(np.uint16))
    return replace(raster, values=np.moveaxis(colours, 0, 1), colour=True)
