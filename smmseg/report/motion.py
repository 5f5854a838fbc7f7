"""The plot of a series' motion.

The plot is drawn with Pillow, since importing Matplotlib takes longer than registering a movie.
"""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from smmseg.image import Array, Image

WIDTH, PANEL, LEFT, TOP, BOTTOM, RIGHT = 900, 190, 64, 30, 26, 20
COLOURS = (0, 114, 178), (230, 159, 0), (0, 158, 115)  # Told apart with any colour vision.
TEXT, GRID, FLAGGED = (30, 30, 30), (222, 222, 222), (255, 205, 195)
LEAST_RANGE = 0.1  # Of a vertical axis, so that rounding does not look like motion.

Panel = tuple[str, Mapping[str, Array]]
"""A title, and the curves under it by name."""


def motion_plot(panels: Sequence[Panel], ok: Sequence[bool]) -> Image:
    """Return curves over the frames, with a red band on each frame that did not register."""
    sheet = PIL.Image.new("RGB", (WIDTH, PANEL * len(panels) + BOTTOM // 2), "white")
    draw = ImageDraw.Draw(sheet)
    draw.font = ImageFont.load_default(13)
    for row, panel in enumerate(panels):
        _draw_panel(draw, row * PANEL + TOP, panel, np.array(ok))
    caption = "frame" if all(ok) else "frame (red: did not register)"
    draw.text(((WIDTH + LEFT - RIGHT) / 2, sheet.height - 4), caption, TEXT, anchor="ms")
    return Image.from_array(np.asarray(sheet), channel_axis=-1, colour=True)


def _draw_panel(draw: ImageDraw.ImageDraw, top: int, panel: Panel, ok: Array) -> None:
    (title, curves), bottom, right = panel, top + PANEL - TOP - BOTTOM, WIDTH - RIGHT
    trusted = np.append([curve[ok] for curve in curves.values()], 0)
    levels = _ticks(trusted.min(), max(trusted.max(), trusted.min() + LEAST_RANGE))

    def x(frames: Array | float) -> Array:
        return np.asarray(np.interp(frames, (0.5, len(ok) + 0.5), (LEFT, right)))

    def y(values: Array | float) -> Array:
        return np.asarray(np.interp(values, levels[[0, -1]], (bottom, top)))

    for frame in np.flatnonzero(~ok):
        draw.rectangle((float(x(frame + 0.5)), top, float(x(frame + 1.5)), bottom), FLAGGED)
    for level, height in zip(levels, y(levels), strict=True):
        draw.line((LEFT, height, right, height), GRID)
        draw.text((LEFT - 6, height), f"{level:g}", TEXT, anchor="rm")
    for frame in _ticks(0, len(ok)):
        if 1 <= frame <= len(ok) and frame.is_integer():
            draw.text((float(x(frame)), bottom + 5), f"{frame:.0f}", TEXT, anchor="mt")
    draw.text((LEFT, top - 8), title, TEXT, anchor="ls")
    left = LEFT + draw.textlength(title)
    for (name, curve), colour in zip(curves.items(), cycle(COLOURS)):
        points = np.column_stack([x(np.arange(len(ok)) + 1), y(curve)])
        draw.line(points.ravel().tolist(), colour, width=2)
        draw.text((left := left + 18, top - 8), name, colour, anchor="ls")


def _ticks(low: float, high: float) -> Array:
    """Return about five round numbers, from `low` or below to `high` or above."""
    power = 10 ** np.floor(np.log10((high - low) / 5))
    step = next(power * k for k in (1, 2, 5, 10) if 5 * power * k >= high - low)
    return np.asarray(
        np.round(np.arange(np.floor(low / step), np.ceil(high / step) + 1) * step, 9) + 0
    )
