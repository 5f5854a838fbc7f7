"""Scores of a label map against one or several truths."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError, SettingsError
from smmseg.image import Array, Image, plain
from smmseg.metrics.contingency import Contingency
from smmseg.metrics.labels import whole_numbers

Pairing = Literal["overlap", "equal"]


@dataclass(frozen=True)
class Match:
    """A true label, the result's label that was paired with it (if any), and their Dice."""

    true_label: int
    label: int | None
    dice: float


@dataclass(frozen=True)
class Comparison:
    """The scores against one truth.

    Attributes:
        rand: The Rand index.
        vi: The variation of information, in bits.
        covering: The covering of the truth by the result.
        matches: One for each true label, in increasing order.
        pixels: How many pixels were counted.
        counted: Their share of the image.
    """

    rand: float
    vi: float
    covering: float
    matches: tuple[Match, ...]
    pixels: int
    counted: float

    @property
    def scores(self) -> "Scores":
        """The scores if this were the only truth."""
        dice = {match.true_label: match.dice for match in self.matches}
        mean = fmean(dice.values())
        return Scores(self.rand, self.vi, self.covering, dice, mean, self.counted, (self,))


@dataclass(frozen=True)
class Scores:
    """The scores of one label map, or of many.

    Attributes:
        pri: The probabilistic Rand index: the mean Rand index over the truths.
        vi: The mean variation of information, in bits.
        covering: The covering, pooled over the counted pixels of all truths.
        dice: The Dice of each true label, averaged over the truths that use that number.
        mean_dice: The mean Dice of a truth's labels, averaged over the truths.
        counted: The share of the pixels that was counted.
        comparisons: The scores against each truth.
    """

    pri: float
    vi: float
    covering: float
    dice: dict[int, float]
    mean_dice: float
    counted: float
    comparisons: tuple[Comparison, ...]


def evaluate(
    labels: Image | ArrayLike,
    truths: Image | Array | Sequence[Image | ArrayLike],
    *,
    mask: Image | ArrayLike | Literal["truth"] | None = None,
    pairing: Pairing = "overlap",
) -> Scores:
    """Score a label map. Every pixel counts, and 0 is a label like any other, unless masked.

    Args:
        labels: Whole numbers of any shape, or an `Image` of them.
        truths: One label map of the same shape, or a sequence of them, one for each annotator.
        mask: Count only its nonzero pixels or, with "truth", those of each truth.
        pairing: For Dice, "overlap" pairs labels one to one so that the most pixels agree, and
            "equal" pairs equal numbers.

    Examples:
        >>> scores = evaluate([[1, 1, 2, 2]], np.array([[5, 5, 5, 9]]))
        >>> scores.pri, round(scores.dice[5], 2)
        (0.5, 0.8)

    References:
        The PR index, variation of information and covering are those of the BSDS500 benchmark:
        Arbeláez, Maire, Fowlkes and Malik, TPAMI 2011.
    """
    if pairing not in get_args(Pairing):
        raise SettingsError(f"'pairing' must be overlap or equal, not {pairing!r}")
    truths = [truths] if isinstance(truths, Image) else truths
    if not len(truths):
        raise InputError("there is no truth to compare with")
    result = _label_map(labels, "the result")
    several = plain(truths[0]).ndim >= result.ndim
    mask = mask if mask is None or isinstance(mask, str) else plain(mask)
    comparisons = []
    for each in truths if several else [np.asanyarray(truths)]:
        truth = _label_map(each, "the truth")
        own = isinstance(mask, str) and mask == "truth"
        comparisons.append(_compare(result, truth, truth if own else mask, pairing))
    return pooled(comparison.scores for comparison in comparisons)


def pooled(parts: Iterable[Scores]) -> Scores:
    """Combine the scores of several images as the Berkeley benchmark does.

    Covering is pooled over every truth of every image. The others are means over the images.
    """
    parts = list(parts)
    comparisons = tuple(comparison for part in parts for comparison in part.comparisons)
    dice = defaultdict(list)
    for part in parts:
        for label, value in part.dice.items():
            dice[label].append(value)
    return Scores(
        pri=fmean(part.pri for part in parts),
        vi=fmean(part.vi for part in parts),
        covering=fmean([c.covering for c in comparisons], [c.pixels for c in comparisons]),
        dice={label: fmean(dice[label]) for label in sorted(dice)},
        mean_dice=fmean(part.mean_dice for part in parts),
        counted=fmean(part.counted for part in parts),
        comparisons=comparisons,
    )


def _compare(result: Array, truth: Array, mask: ArrayLike | None, pairing: Pairing) -> Comparison:
    for name, other in (("truth", truth), ("mask", mask)):
        if other is not None and np.shape(other) != result.shape:
            raise InputError(f"the {name} has shape {np.shape(other)}, the result {result.shape}")
    order: Literal["F", "C"] = "F" if result.flags.f_contiguous else "C"
    keep = slice(None) if mask is None else np.ravel(mask, order) != 0
    counted, true = result.ravel(order)[keep], truth.ravel(order)[keep]
    if not counted.size:
        raise InputError("the mask leaves no pixel to count")
    table = Contingency.of(counted, true)
    return Comparison(
        rand=table.rand_index,
        vi=table.variation_of_information,
        covering=table.covering,
        matches=_matches(table, pairing),
        pixels=counted.size,
        counted=counted.size / result.size,
    )


def _matches(table: Contingency, pairing: Pairing) -> tuple[Match, ...]:
    cells = table.matched_cells() if pairing == "overlap" else table.equal_cells()
    matches = [Match(int(true), None, 0.0) for true in table.true_labels]
    pairs = zip(table.rows[cells], table.columns[cells], table.dice[cells], strict=True)
    for row, column, dice in pairs:
        matches[column] = Match(int(table.true_labels[column]), int(table.labels[row]), float(dice))
    return tuple(matches)


def _label_map(values: Image | ArrayLike, name: str) -> Array:
    array = plain(values)
    try:
        return whole_numbers(array)
    except InputError as error:
        raise InputError(f"{name} is {error}") from None
