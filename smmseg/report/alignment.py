"""The before-and-after picture of a registration.

It shows edges, since the intensities of different bands, lights or contrasts do not compare. The
reference's are magenta and an image's are green, so they add up to white where the two agree.
"""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.io.records.transforms import Entry, TransformFile
from smmseg.transforms.matrices import mapped
from smmseg.transforms.sampler import Sampler

SIDE = 288  # The longest side of a view, in pixels.
LARGE_SIDE, FEW = 720, 3  # The same on a sheet of so few pictures.
MOST_ROWS = 6  # Each holds the cards of two pictures, or of one volume.
CONTRAST = 1.5  # The power that dims noise and texture beside the strong edges.
CAPTION, GAP = 22, 8
BACKGROUND, TEXT, WARNING = (40, 40, 40), (230, 230, 230), (255, 120, 90)


def before_and_after(images: Sequence[Image], found: TransformFile) -> Image:
    """Return an RGB sheet with a card for each image, or for a sample of a long series."""
    reference = found.images.index(found.reference)
    grid, others = images[reference].geometry, len(images) - 1
    large = len(grid.shape) == 2 and others <= FEW
    views = _views(grid, LARGE_SIDE if large else SIDE)
    fixed = _edges(images[reference], views, [found.reference.transform.matrix])[0]
    columns = 2 if len(views) == 1 and not large else 1
    chosen = shown(found, MOST_ROWS * columns, flagged_first=True)
    cards = []
    for index in chosen:
        entry = found.images[index]
        moving = _edges(images[index], views, [np.eye(len(entry.matrix)), entry.transform.matrix])
        cards.append(_card(entry, [np.dstack([fixed, edges, fixed]) for edges in moving]))
    title = f"Magenta: {found.reference.short_name}. Green: each image. White: both."
    title += f" {len(chosen)} of {others} are shown." if len(chosen) < others else ""
    sheet = _sheet(title, cards, min(len(cards), columns))
    return Image.from_array(np.asarray(sheet), channel_axis=-1, colour=True)


def shown(found: TransformFile, most: int, flagged_first: bool) -> list[int]:
    """Return the positions of at most `most` images beside the reference, evenly spread."""
    others = [i for i, entry in enumerate(found.images) if not entry.reference]
    favoured = [i for i in others if bool(found.images[i].ok) != flagged_first]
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


def _edges(image: Image, views: Sequence[Array], matrices: Sequence[Array]) -> list[Array]:
    """Return, for each matrix, the image's edges in all the views side by side, as bytes."""
    sampler = Sampler(image.gray().values, image.valid)
    height = max(view.shape[1] for view in views)
    strips = []
    for matrix in matrices:
        to_index = np.linalg.solve(image.geometry.index_to_point, matrix)
        slopes = [_slope(*sampler.linear(mapped(to_index, view))) for view in views]
        strip = np.hstack([np.pad(slope, ((0, height - len(slope)), (0, 0))) for slope in slopes])
        strong = np.quantile(strip[strip > 0], 0.97) if strip.any() else 1
        strips.append((255 * np.minimum(strip / strong, 1) ** CONTRAST).astype(np.uint8))
    return strips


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
    card = PIL.Image.new("RGB", (2 * pitch, CAPTION + height), BACKGROUND)
    captions = f"before: {entry.short_name}", "after" if entry.ok else "after: did not register"
    for column, (overlay, caption) in enumerate(zip(overlays, captions, strict=True)):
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
