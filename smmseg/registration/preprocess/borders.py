"""Overlays: borders, stamps, and the fill around a frame.

Their edges are the strongest of all and do not move with the scene, so they would hold a fit.
"""

from collections.abc import Sequence

import numpy as np

from smmseg.image import Array, Image, Mask

SMALLEST = 32  # In pixels. Anything less cannot hold a fit.
MOSTLY = 0.8
STRAIGHT = 2  # The second difference that rounding to pixels can give a straight line.


def overlays(images: Sequence[Image]) -> list[Mask | None]:
    """Return the pixels of each image that are an overlay, if it has any."""
    fixed = _fixed(images) if len({image.geometry.shape for image in images}) == 1 else None
    if fixed is not None:
        return [_grown(fixed)] * len(images)
    return [None if fill is None else _grown(fill) for fill in map(_fill, images)]


def _fixed(images: Sequence[Image]) -> Mask | None:
    """Return the pixels that are saturated in every image, if they are an overlay.

    They are not if their outline moves, as that of a masked object does, or if they leave nothing
    that changes, as in a drawing or in copies of one image.
    """
    common, anywhere, shown = np.array(True), np.array(False), []
    for image in images:
        saturated = _saturated(image)
        if not saturated.all():
            common, anywhere = common & saturated, anywhere | saturated
            shown.append(image.values[0])
            if np.count_nonzero(common) < SMALLEST:
                return None
    if not shown:
        return None
    rest = ~common
    rim = _grown(common) & rest
    length = np.count_nonzero(rim)
    if np.count_nonzero(rim & ~anywhere) < MOSTLY * length:
        return None
    changing = max(np.count_nonzero(rest & (values != shown[0])) for values in shown)
    return common if changing > 2 * length else None


def _saturated(image: Image) -> Mask:
    values = image.values[0]
    known = values if image.valid is None else values[image.valid]
    extreme: Mask = values == 0
    if known.size:
        extreme |= (values == known.min()) | (values == known.max())
    return extreme if image.valid is None else extreme & image.valid


def _fill(image: Image) -> Mask | None:
    """Return the zeros around a turned or shifted picture. Unlike an object, it is a polygon."""
    values = image.values[0]
    if values[np.ix_(*[[0, -1]] * values.ndim)].all():
        return None
    plane = values[tuple(size // 2 for size in values.shape[:-2])]
    inside, changes = plane != 0, plane[1:] != plane[:-1]
    varied = np.count_nonzero(changes) > 0.25 * np.count_nonzero(inside) > SMALLEST
    return values == 0 if varied and _is_polygon(inside) and _is_polygon(inside.T) else None


def _is_polygon(inside: Mask) -> bool:
    """Return whether the rows of a plane are unbroken runs, with ends on a few straight lines."""
    rows = inside[inside.any(axis=1)]
    ends: Array = np.array([rows.argmax(axis=1), rows[:, ::-1].argmax(axis=1)])
    lag = len(rows) // 16
    if lag < 4 or rows.sum() < 0.999 * (rows.size - ends.sum()):
        return False
    bends = ends[:, : -2 * lag] - 2 * ends[:, lag:-lag] + ends[:, 2 * lag :]
    return bool(np.mean(np.abs(bends) <= STRAIGHT) > MOSTLY and bends.min() >= -STRAIGHT)


def _grown(mask: Mask) -> Mask:
    """Return a mask with its neighbours, which interpolation may have blended with it."""
    grown = mask.copy(order="K")
    for axis in range(mask.ndim):
        source, target = mask.swapaxes(0, axis), grown.swapaxes(0, axis)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return grown
