"""Labels drawn over their image: the picture itself, or three slices through a volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.io import label_colours

_PICTURE_SIDES = (384, 1024)  # The longest side is brought into this range.
_SLICE_SIDES = (384, 512)
_MOST_FRAMES, _MOST_CHANNELS = 3, 4
_LINE = 22  # The height of a line of the legend.
_TINT, _OUTLINE = 0.3, 0.85  # How much of a label's colour its inside and its edge take.


@dataclass(frozen=True)
class _View:
    """A plane of the grid, as it is drawn.

    Attributes:
        down: The array axis that runs down the panel, and its direction (1 or -1).
        across: The same from left to right.
        marks: The anatomical letters of the top and right edges, if they are known.
    """

    down: tuple[int, int]
    across: tuple[int, int]
    marks: str = ""


def overlay(image: Image, labels: Array, names: Sequence[str] = ()) -> Image:
    """Return an RGB picture of bounded size, with each label tinted and outlined.

    It has a tile for each of the first few channels. A volume is cut through the middle of its
    labels. In world space the slices are sagittal, coronal and axial, with the subject's right on
    the right. Given a name for each class, which may be empty, there is a legend below.
    """
    return series_overlay([image], labels[None], names)


def series_overlay(frames: Sequence[Image], labels: Array, names: Sequence[str] = ()) -> Image:
    """Return the `overlay` of the first, middle and last frame. Labels are (frames, *grid)."""
    geometry, count = frames[0].geometry, len(frames)
    times = np.linspace(0, count - 1, min(count, _MOST_FRAMES)).astype(int)
    channels = 1 if frames[0].colour else min(len(frames[0].values), _MOST_CHANNELS)
    alone = len(times) * channels * len(_views(geometry)) == 1
    side = np.clip(max(geometry.shape), *(_PICTURE_SIDES if alone else _SLICE_SIDES))
    tiles = []
    for time, channel in product(times, range(channels)):
        values = frames[time].values[slice(3) if frames[0].colour else slice(channel, channel + 1)]
        caption = f"frame {time + 1}  " * (count > 1) + f"channel {channel + 1}" * (channels > 1)
        tiles.append(_tile(values, labels[time], geometry, side, caption))
    columns = 1 if len(geometry.shape) == 3 else channels if channels > 1 else len(tiles)
    rows = [tiles[start : start + columns] for start in range(0, len(tiles), columns)]
    picture: Array = np.block(rows)
    if names:
        picture = np.concatenate([picture, _legend(names, picture.shape[-1])], axis=1)
    return Image.from_array(picture, channel_axis=0, colour=True)


def _legend(names: Sequence[str], width: int) -> Array:
    """Return (3, rows, width): each label's colour, number and name, wrapped into lines."""
    font = PIL.ImageFont.load_default(13)
    texts = [f"{label} {name}".strip() for label, name in enumerate(names, start=1)]
    pitch = _LINE + int(max(map(font.getlength, texts))) + 12
    columns = max(width // pitch, 1)
    legend = PIL.Image.new("RGB", (width, _LINE * -(-len(texts) // columns)))
    draw = PIL.ImageDraw.Draw(legend)
    for index, (text, colour) in enumerate(zip(texts, label_colours(len(texts))[1:], strict=True)):
        left, top = index % columns * pitch, index // columns * _LINE
        draw.rectangle((left + 4, top + 4, left + _LINE - 5, top + _LINE - 5), tuple(colour))
        draw.text((left + _LINE, top + 3), text, "white", font)
    return np.moveaxis(np.asarray(legend), -1, 0)


def _tile(values: Array, labels: Array, geometry: Geometry, side: int, caption: str) -> Array:
    """Return (3, rows, columns): one grey channel or three colours, under the labels."""
    views, extent = _views(geometry), np.multiply(geometry.shape, geometry.spacing)
    sizes = np.ceil(extent / extent.max() * side).astype(int)
    centre = _centre(labels)

    def panels(array: Array) -> Array:
        return _in_a_row([_panel(array, view, sizes, centre) for view in views])

    shown = panels(labels)
    picture = _tinted(_displayed(np.stack(list(map(panels, values))), shown > 0), shown)
    return _marked(picture, views, sizes, caption)


def _views(geometry: Geometry) -> list[_View]:
    if geometry.world is None:
        planes = [(0, 1)] if len(geometry.shape) == 2 else [(1, 2), (0, 2), (0, 1)]
        return [_View((down, 1), (across, 1)) for down, across in planes]

    from nibabel.orientations import io_orientation

    orientation = io_orientation(geometry.world)[: len(geometry.shape)].astype(int).tolist()  # type: ignore[no-untyped-call]
    along = {world: (axis, sign) for axis, (world, sign) in enumerate(orientation)}
    return [
        _View((along[up][0], -along[up][1]), along[right], "RAS"[up] + "RAS"[right])
        for up, right in ((2, 1), (2, 0), (1, 0))
        if up in along and right in along
    ]


def _centre(labels: Array) -> list[int]:
    """Return the median position of the labelled pixels, from a coarse sample of a large grid."""
    steps = [1 + size // 96 for size in labels.shape]
    positions = np.nonzero(labels[tuple(slice(None, None, step) for step in steps)])
    if not len(positions[0]):
        steps, positions = [1] * labels.ndim, np.nonzero(labels)
    return [int(np.sort(p)[len(p) // 2]) * step for p, step in zip(positions, steps, strict=True)]


def _panel(array: Array, view: _View, sizes: Array, centre: list[int]) -> Array:
    """Return the view's plane through `centre`, with `sizes` pixels along the grid's axes."""
    axes = view.down[0], view.across[0]
    depth = [position for axis, position in enumerate(centre) if axis not in axes]
    panel: Array = np.moveaxis(array, axes, (-2, -1))[*depth]
    for side, (axis, direction) in enumerate((view.down, view.across)):
        nearest = (2 * np.arange(sizes[axis]) + 1) * array.shape[axis] // (2 * sizes[axis])
        panel = panel[(slice(None),) * side + (nearest[::direction],)]
    return panel


def _in_a_row(panels: list[Array]) -> Array:
    """Set panels side by side, centred on zeros."""
    height = max(map(len, panels))
    gaps = [height - len(panel) for panel in panels]
    pairs = zip(panels, gaps, strict=True)
    return np.hstack([np.pad(panel, [(gap // 2, gap - gap // 2), (0, 0)]) for panel, gap in pairs])


def _displayed(values: Array, labelled: Array) -> Array:
    """Return (channels, rows, columns) values on a scale of 0..255 that suits the labelled ones."""
    if values.dtype == np.uint8 and len(values) == 3:
        return values.astype(np.float32)
    sample = np.sort(values[:, labelled], axis=None) if labelled.any() else np.zeros(1)
    low, high = sample[[len(sample) // 200, -1 - len(sample) // 200]].astype(float)
    scaled = (np.nan_to_num(values).clip(low, high) - low) * (255 / (high - low or 1))
    return np.where(labelled | (values != 0), scaled, 0).astype(np.float32)


def _tinted(values: Array, labels: Array) -> Array:
    edges = np.zeros(labels.shape, bool)
    edges[1:] = labels[1:] != labels[:-1]
    edges[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    share = np.where(edges, np.float32(_OUTLINE), np.float32(_TINT)) * (labels > 0)
    colours = label_colours(int(labels.max())).T.take(labels, axis=1)
    tinted: Array = values + share * (colours - values)
    if len(values) == 3:  # Any one colour is lost somewhere in a photo; white beside dark is not.
        tinted[:, :-1, :-1][:, edges[1:, 1:]] *= 0.35
        tinted[:, edges] = 255
    return tinted.astype(np.uint8)


def _marked(picture: Array, views: list[_View], sizes: Array, caption: str) -> Array:
    """Return the picture with its caption, and anatomical letters at each panel's top and right."""
    letters, right = PIL.Image.new("L", picture.shape[:0:-1]), 0
    PIL.ImageDraw.Draw(letters).text((4, 3), caption, 255)
    for view in views:
        width = int(sizes[view.across[0]])
        right += width
        places = (right - width // 2, 3), (right - 11, letters.height // 2)
        for letter, place in zip(view.marks, places, strict=False):
            PIL.ImageDraw.Draw(letters).text(place, letter, 255)
    marked: Array = np.maximum(picture, np.asarray(letters))
    return marked
