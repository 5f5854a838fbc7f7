"""The before-and-after picture of a registration.

It shows edges, since the intensities of different bands, lights or contrasts do not compare. The
reference's are magenta and an image's are green, so they add up to white where the two agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.io.records.transforms import Entry
from smmseg.io.records.whole_transforms import has_warp
from smmseg.parallel import thread_map
from smmseg.transforms import Transform
from smmseg.transforms.matrices import mapped
from smmseg.transforms.sampler import Sampler
from smmseg.transforms.windows import indices_of

SIDE = 288  # The longest side of a view, in pixels.
LARGE_SIDE, FEW = 720, 3  # The same on a sheet of so few pictures.
MOST_ROWS = 6  # Each holds the cards of two pictures, or of one volume.
CONTRAST = 1.5  # The power that dims noise and texture beside the strong edges.
MESH = 12  # The pixels between the lines of a deformed grid.
CAPTION, GAP = 22, 8
BACKGROUND, TEXT, WARNING = (40, 40, 40), (230, 230, 230), (255, 120, 90)


@dataclass(frozen=True, eq=False)
class Pair:
    """An image, and the maps to its points from those of the reference, before and after."""

    entry: Entry
    image: Image
    before: Transform
    after: Transform


def before_and_after(reference: Pair, pairs: Sequence[Pair], others: int) -> Image:
    """Return an RGB sheet with a card for each of `pairs`, which are some of so many `others`."""
    grid = reference.image.geometry
    large = len(grid.shape) == 2 and others <= FEW
    views = _views(grid, LARGE_SIDE if large else SIDE)
    fixed = _edges(reference, views)
    bent = any(has_warp(pair.after) for pair in pairs)

    def card(pair: Pair) -> PIL.Image.Image:
        panels = [np.dstack([a, b, a]) for a, b in zip(fixed, _edges(pair, views), strict=True)]
        return _card(pair.entry, [*panels, _deformed_grid(pair.after, views)] if bent else panels)

    columns = 2 if len(views) == 1 and not large else 1
    title = f"Magenta: {reference.entry.short_name}. Green: each image. White: both."
    title += f" {len(pairs)} of {others} are shown." if len(pairs) < others else ""
    sheet = _sheet(title, thread_map(card, pairs), min(len(pairs), columns))
    return Image.from_array(np.asarray(sheet), channel_axis=-1, colour=True)


def chosen_for_sheet(entries: Sequence[Entry], reference: int, dims: int) -> list[int]:
    """Return the positions of as many images as a sheet holds, with failures before the others."""
    return shown(entries, reference, MOST_ROWS * (2 if dims == 2 else 1), flagged_first=True)


def shown(entries: Sequence[Entry], reference: int, most: int, flagged_first: bool) -> list[int]:
    """Return the positions of at most `most` images beside the reference, evenly spread."""
    others = [i for i in range(len(entries)) if i != reference]
    favoured = [i for i in others if bool(entries[i].ok) != flagged_first]
    chosen = _spread(favoured, most)
    return sorted(chosen + _spread(sorted({*others} - {*favoured}), most - len(chosen)))


def _spread(items: list[int], count: int) -> list[int]:
    return [items[round(i)] for i in np.linspace(len(items) - 1, 0, min(count, len(items)))]


def _views(grid: Geometry, side: int) -> list[Array]:
    """Return the points (dims, rows, columns) of each plane through the middle of the grid.

    Pixels are square. Volumes in world space have anterior and superior at the top.
    """
    dims = len(grid.shape)
    scale = np.array([1, -1, -1] if grid.in_world_space else grid.spacing[::-1], float)
    ends = np.array(list(product(*((0, size - 1) for size in grid.shape))), float)
    corners = mapped(grid.index_to_point, ends.T) * scale[:, None]
    extent, middle = np.ptp(corners, axis=1), corners.mean(axis=1)
    step = (extent.max() or 1) / (side - 1)
    views = []
    for across, down in combinations(range(dims), 2):
        size = np.maximum(np.rint(extent[[down, across]] / step).astype(int) + 1, 3)
        offsets = np.zeros((dims, *size))
        offsets[[down, across]] = (np.indices(size) - (size[:, None, None] - 1) / 2) * step
        views.append((offsets + middle[:, None, None]) / scale[:, None, None])
    return views


def _edges(pair: Pair, views: Sequence[Array]) -> list[Array]:
    """Return the image's edges in all the views side by side, as bytes, before and after."""
    image, strips = pair.image, []
    sampler = Sampler(image.gray().values, image.valid)
    for transform in (pair.before, pair.after):
        indices = (indices_of(transform.map(view), image.geometry) for view in views)
        strip = _side_by_side([_slope(*sampler.linear(np.nan_to_num(i, nan=-1))) for i in indices])
        strong = np.quantile(strip[strip > 0], 0.97) if strip.any() else 1
        strips.append((255 * np.minimum(strip / strong, 1) ** CONTRAST).astype(np.uint8))
    return strips


def _deformed_grid(transform: Transform, views: Sequence[Array]) -> Array:
    """Return a square grid on the image, as the warp alone bends it on its way to the reference."""
    local, planes = Transform(transform.matrix).inverse() @ transform, []
    for view in views:
        origin = view[:, :1, :1]
        axes = np.column_stack([view[:, 1, 0], view[:, 0, 1]]) - origin[:, 0]
        pixels = np.tensordot(np.linalg.pinv(axes), np.nan_to_num(local.map(view)) - origin, 1)
        to_line = np.abs(pixels % MESH - MESH / 2).min(axis=0)
        planes.append((1 - to_line).clip(0))
    return np.multiply.outer(_side_by_side(planes), TEXT).astype(np.uint8)


def _side_by_side(planes: Sequence[Array]) -> Array:
    height = max(map(len, planes))
    return np.hstack([np.pad(plane, ((0, height - len(plane)), (0, 0))) for plane in planes])


def _slope(values: Array, valid: Array) -> Array:
    """Return Sobel's gradient magnitude, and 0 beside pixels without data."""
    plane = np.pad(np.where(valid, values[0], np.nan), 1, "edge")
    down, across = plane[2:] - plane[:-2], (plane[:, 2:] - plane[:, :-2]).T
    down, across = (d[:, :-2] + 2 * d[:, 1:-1] + d[:, 2:] for d in (down, across))
    slope: Array = np.nan_to_num(np.hypot(down, across.T))
    return slope


def _card(entry: Entry, overlays: Sequence[Array]) -> PIL.Image.Image:
    height, width, _ = overlays[0].shape
    pitch = max(width, SIDE) + GAP // 4
    card = PIL.Image.new("RGB", (len(overlays) * pitch, CAPTION + height), BACKGROUND)
    after = "after" if entry.ok else "after: did not register"
    captions = f"before: {entry.short_name}", after, "warp"
    for column, (overlay, caption) in enumerate(zip(overlays, captions, strict=False)):
        card.paste(PIL.Image.fromarray(overlay), (column * pitch, CAPTION))
        _write(card, column * pitch, caption, TEXT if entry.ok else WARNING)
    return card


def _sheet(title: str, cards: Sequence[PIL.Image.Image], columns: int) -> PIL.Image.Image:
    width, height, rows = cards[0].width + GAP, cards[0].height + GAP, -(-len(cards) // columns)
    sheet = PIL.Image.new("RGB", (GAP + columns * width, CAPTION + rows * height), BACKGROUND)
    _write(sheet, GAP, title, TEXT)
    for number, card in enumerate(cards):
        sheet.paste(card, (GAP + number % columns * width, CAPTION + number // columns * height))
    return sheet


def _write(picture: PIL.Image.Image, left: int, text: str, colour: tuple[int, int, int]) -> None:
    ImageDraw.Draw(picture).text((left, 4), text, colour, ImageFont.load_default(13))
