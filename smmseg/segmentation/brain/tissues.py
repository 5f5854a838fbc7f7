"""Names for three brain classes, from anatomy alone, and whether they can be those tissues."""

from dataclasses import replace
from math import prod

import numpy as np

from smmseg.bounding_box import BoundingBox
from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.mixture import Window
from smmseg.segmentation.result import Findings, millilitres

WHITE, GREY, FLUID = "white matter", "grey matter", "CSF"

CELLS = 64  # Across the brain, of the sample on which it is judged.
DEPTH = 0.07  # The σ over which depth is measured, as a share of the brain's width.
INNER_SHARE = 0.22  # Of the inner half, which white matter has and the ventricles do not.
LARGEST_BRAIN = 2300  # In millilitres.
LEAST_SHARES = {FLUID: 0.002, GREY: 0.15, WHITE: 0.1}
LEAST_OF_MATTER = {GREY: 1 / 3, WHITE: 1 / 6}  # Of grey and white matter together.
LAYERS = 20
SHELL = 0.4  # How much more of a layer than of one above it is dark, if the layer is bone.
STRIP = "strip the skull first, or give a brain mask"


def with_tissues(found: Findings, class_map: Array, geometry: Geometry) -> Findings:
    """Name the classes of a map that is 0 outside the brain, or say why they cannot be tissues."""
    if len(found.classes) != 3:
        return replace(found, notes=(*found.notes, "Tissues are named only when K is 3."))
    width = (np.count_nonzero(class_map) * prod(geometry.spacing)) ** (1 / class_map.ndim)
    steps = np.rint(width / CELLS / np.array(geometry.spacing)).clip(1).astype(int)
    labels = class_map[tuple(slice(None, None, step) for step in steps)]
    brain = Image(labels[None], Geometry(labels.shape, geometry.spacing), labels > 0)
    labels = np.pad(labels[BoundingBox.of(brain).box], 1)
    inside = (labels > 0).astype(np.float32)
    deepen = Window.gaussian(DEPTH * width / (steps * geometry.spacing), 12).sum
    depth = deepen(inside)
    sizes = np.bincount(labels.ravel(), minlength=4)[1:]
    order = np.argsort([each.mean[0] for each in found.classes]).tolist()
    # Thick parts count most: the mixed voxels at the surface can have any tissue's intensity.
    around = Window.box([1] * labels.ndim)
    cores = [
        (own * around.sum(own)) ** 4 + 1e-9
        for own in ((labels == k).astype(np.float32) for k in (1, 2, 3))
    ]
    depths = np.array([np.average(depth, weights=core) for core in cores])
    inner = np.bincount(labels[depth >= np.median(depth[labels > 0])], minlength=4)[1:]
    names = _names(depths, inner >= INNER_SHARE * inner.sum(), order)

    dark = (labels == order[0] + 1) | (labels == 0)  # Bone may be as dark as the air.
    head = _enclosed(around.sum(inside) > around.sum(np.ones_like(inside)) / 2)
    scalp = names[order[0]] != WHITE and _has_dark_shell(
        dark, deepen(head.astype(np.float32)), head
    )
    shares = dict(zip(names, sizes / max(sizes.sum(), 1), strict=True))
    if problem := _problem(class_map, geometry, shares, scalp):
        return replace(found, problems=(*found.problems, problem))
    named = (replace(each, name=name) for each, name in zip(found.classes, names, strict=True))
    return replace(found, classes=tuple(named))


def _names(depths: Array, large: Array, order: list[int]) -> list[str]:
    """Name three classes, given their depths, which are large, and their order by intensity.

    White matter is the deepest large class. In most contrasts CSF has the opposite intensity, and
    where white matter is in the middle, as in FLAIR, CSF is the shallower or smaller of the others.
    """
    white = int((depths * large).argmax())
    fluid = min({order[0], order[-1]} - {white}, key=(depths * large).item)
    return [{white: WHITE, fluid: FLUID}.get(index, GREY) for index in range(3)]


def _enclosed(solid: Array) -> Array:
    """Return what has something solid on both sides along every axis."""
    enclosed = np.ones_like(solid)
    for axis in range(solid.ndim):
        enclosed &= np.maximum.accumulate(solid, axis)
        enclosed &= np.flip(np.maximum.accumulate(np.flip(solid, axis), axis), axis)
    return enclosed


def _has_dark_shell(dark: Array, depth: Array, inside: Array) -> bool:
    """Return whether a layer is dark beneath one that is not."""
    layers = np.array_split(dark[inside][np.argsort(depth[inside])], LAYERS)
    shares = np.array([layer.sum() / max(len(layer), 1) for layer in layers[: 2 * LAYERS // 3 + 1]])
    return bool((shares > np.minimum.accumulate(shares) + SHELL).any())


def _problem(
    class_map: Array, geometry: Geometry, shares: dict[str, float], scalp: bool
) -> str | None:
    pixels = int(np.count_nonzero(class_map))
    volume = millilitres(pixels, geometry) or 0
    if volume > LARGEST_BRAIN:
        return f"{volume:,.0f} ml is more than a brain; {STRIP}"
    if pixels == class_map.size:
        return f"the scan has no background around a brain; {STRIP}"
    if scalp:
        return f"a dark shell lies under the surface, as bone does under the scalp; {STRIP}"
    matter = shares[GREY] + shares[WHITE]
    for name, least in LEAST_SHARES.items():
        if shares[name] < max(least, LEAST_OF_MATTER.get(name, 0) * matter):
            return (
                f"only {shares[name]:.1%} is {name}, so the tissues were not told apart; use a "
                "contrast that separates them, without the skull"
            )
    return None
