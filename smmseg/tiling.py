"""Cut a grid into parts that overlap by a halo, so that each can be worked on alone."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from math import prod
from typing import NamedTuple

Box = tuple[slice, ...]

CHUNKS = {2: (512, 512), 3: (16, 128, 128)}  # In which large images are written.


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


def spans(length: int, pieces: int, halo: int, chunk: int = 1) -> Iterator[Span]:
    """Cut an axis into nearly equal pieces, at multiples of `chunk`."""
    chunks = -(-length // chunk)
    pieces = min(pieces, chunks)
    cuts = (min(chunks * piece // pieces * chunk, length) for piece in range(pieces + 1))
    for start, stop in pairwise(cuts):
        low, high = max(start - halo, 0), min(stop + halo, length)
        yield Span(slice(start, stop), slice(low, high), slice(start - low, stop - low))


def tiles(box: Box, size: int, halo: int, chunks: Sequence[int] | None = None) -> Iterator[Tile]:
    """Cut a box into tiles of about `size` pixels, as near to cubes as its axes allow."""
    grid = [span.stop - span.start for span in box]
    lengths = sorted(grid)  # Short axes stay whole, and the others share what is left.
    side = max((size / prod(lengths[:n])) ** (1 / (len(lengths) - n)) for n in range(len(lengths)))
    axes = zip(grid, chunks or [1] * len(grid), strict=True)
    for along in product(*(spans(n, max(round(n / side), 1), halo, chunk) for n, chunk in axes)):
        own, padded, inner = zip(*along, strict=True)
        yield Tile(within(box, own), within(box, padded), inner)


def within(outer: Box, inner: Box) -> Box:
    """Return a box that is given from the corner of another, from that one's origin."""
    pairs = zip(outer, inner, strict=True)
    return tuple(slice(a.start + b.start, a.start + b.stop) for a, b in pairs)


def thinning(grid: tuple[int, ...], size: int) -> tuple[slice, ...]:
    """Return the slices that keep about `size` pixels of a grid, at one step along every axis."""
    step = round((prod(grid) / size) ** (1 / len(grid))) or 1
    return (slice(None, None, step),) * len(grid)
