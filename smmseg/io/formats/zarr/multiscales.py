"""OME-Zarr's `multiscales` attribute: which arrays are the image, and what their axes are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from smmseg.errors import InputError
from smmseg.io.formats.zarr.header import Axis
from smmseg.metadata import Band

TYPES = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}


@dataclass(frozen=True)
class Multiscale:
    """An image in a store.

    Attributes:
        levels: The arrays, from the finest.
        axes: Those of the finest.
        bands: The names and display colours of the channels, if they are given.
    """

    levels: list[Any]
    axes: tuple[Axis, ...]
    bands: tuple[Band, ...] = ()


def open_multiscale(path: Path) -> Multiscale:
    """Open the one image in a store, of any version of OME-Zarr, or a bare array."""
    node: Any = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    if isinstance(node, zarr.Array):
        names = getattr(node.metadata, "dimension_names", None) or node.attrs.get(
            "_ARRAY_DIMENSIONS"
        )
        letters = _letters(names or ["?"] * node.ndim)
        return Multiscale([node], tuple(map(Axis, letters)))
    attributes = node.attrs.get("ome", node.attrs)
    if "multiscales" not in attributes:
        inner = sorted(name for name in node if name not in ("OME", "labels"))
        if len(inner) == 1:  # As bioformats2raw writes a file of one image.
            return open_multiscale(path / inner[0])
        if not inner:
            raise InputError("the store holds no image")
        raise InputError(f"it holds several images; name one of them, as in {path / inner[0]}")
    multiscale = attributes["multiscales"][0]
    datasets = multiscale["datasets"]
    if datasets[0]["path"] not in node:
        raise InputError(f"its array {datasets[0]['path']} is missing; copy the store again")
    levels = [node[each["path"]] for each in datasets[:2] if each["path"] in node]
    entries = multiscale.get("axes", "tczyx"[-levels[0].ndim :])
    scale, translation = np.ones(len(entries)), np.zeros(len(entries))
    for owner in (datasets[0], multiscale):
        for step in owner.get("coordinateTransformations") or ():
            scale = scale * step.get("scale", 1)
            translation = translation * step.get("scale", 1) + step.get("translation", 0)
    units = [entry.get("unit") if isinstance(entry, dict) else None for entry in entries]
    axes = map(Axis, _letters(entries), units, scale.tolist(), translation.tolist())
    channels = attributes.get("omero", {}).get("channels", [])
    bands = [
        Band(c.get("label"), tags={"color": c["color"]} if "color" in c else {}) for c in channels
    ]
    return Multiscale(levels, tuple(axes), tuple(bands))


def _letters(entries: Any) -> list[Any]:
    """Return t, c, z, y or x for each axis, by its type or name, or else by its position."""
    names, kinds = [], []
    for entry in entries:
        described = entry if isinstance(entry, dict) else {"name": entry}
        names.append(name := str(described["name"]).lower())
        implied = {"time": "time", "channel": "channel", "band": "channel"} | TYPES
        kinds.append(described.get("type") or implied.get(name, "space"))
    space = [name for name, kind in zip(names, kinds, strict=True) if kind == "space"]
    named = set(space) in ({"y", "x"}, {"z", "y", "x"})
    spatial = iter(space if named else "???zyx"[-len(space) :])
    letters = [next(spatial) if k == "space" else "t" if k == "time" else "c" for k in kinds]
    if "?" in letters or len(space) < 2 or len(set(letters)) < len(letters):
        raise InputError(
            "it does not say which axes are space, channels or time; save it as OME-Zarr"
        )
    return letters
