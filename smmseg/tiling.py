"""Cut a grid into parts that overlap by a halo, so that each can be worked on alone."""

from collections.abc import Iterator
from itertools import pairwise, product
from math import prod
from typing import NamedTuple

Box = tuple[slice, ...]


class Span(NamedTuple):
    """A run of indices along one axis.

    Attributes:
        own: The indices that this span answers for.
        padded: Those with the halo that a window needs.
        inner: Where `own` lies within `padded`.
    """

    own: slice
    padded: slice
    inner: slice


class Tile(NamedTuple):
    """The same as `Span`, along every axis of a grid."""

    own: Box
    padded: Box
    inner: Box


def spans(length: int, pieces: int, halo: int) -> Iterator[Span]:
    """Cut an axis into nearly equal pieces."""
    for start, stop in pairwise(length * piece // pieces for piece in range(pieces + 1)):
        low, high = max(start - halo, 0), min(stop + halo, length)
        yield Span(slice(start, stop), slice(low, high), slice(start - low, stop - low))


def tiles(grid: tuple[int, ...], size: int, halo: int) -> Iterator[Tile]:
    """Cut a grid into boxes of about `size` pixels, as near to cubes as its axes allow."""
    lengths = sorted(grid)  # Short axes stay whole, and the others share what is left.
    side = max((size / prod(lengths[:n])) ** (1 / (len(lengths) - n)) for n in range(len(lengths)))
    for along_axes in product(*(spans(n, max(round(n / side), 1), halo) for n in grid)):
        yield Tile(*zip(*along_axes, strict=True))
