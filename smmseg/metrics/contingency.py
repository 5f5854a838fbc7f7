"""The table of overlaps between two label maps, and the scores that follow from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from smmseg.image import Array


@dataclass(frozen=True, eq=False)
class Contingency:
    """How many pixels each label shares with each true label. Empty cells are not stored.

    Attributes:
        labels: The result's labels in increasing order, one for each row.
        true_labels: The truth's labels in increasing order, one for each column.
        rows: Shape (cells,), the row of each cell.
        columns: Shape (cells,), the column of each cell.
        counts: Shape (cells,), the pixels in each cell.
    """

    labels: Array
    true_labels: Array
    rows: Array
    columns: Array
    counts: Array

    @classmethod
    def of(cls, result: Array, truth: Array) -> Self:
        """Count the pairs in two flat arrays of labels."""
        # Label maps are piecewise constant, so only one pixel of each run needs sorting.
        changes = (result[1:] != result[:-1]) | (truth[1:] != truth[:-1])
        starts = np.append(0, np.flatnonzero(changes) + 1)
        labels, rows = _numbered(result[starts])
        true_labels, columns = _numbered(truth[starts])
        cells, cell_of_run = _numbered(rows * len(true_labels) + columns)
        counts = np.bincount(cell_of_run, np.diff(starts, append=len(result)))
        rows, columns = np.divmod(cells, len(true_labels))
        return cls(labels, true_labels, rows, columns, counts)

    @cached_property
    def sizes(self) -> Array:
        """The pixels of each label."""
        return np.bincount(self.rows, self.counts)

    @cached_property
    def true_sizes(self) -> Array:
        """The pixels of each true label."""
        return np.bincount(self.columns, self.counts)

    @property
    def dice(self) -> Array:
        """The Dice overlap of each cell's two labels."""
        dice: Array = 2 * self.counts / (self.sizes[self.rows] + self.true_sizes[self.columns])
        return dice

    @property
    def rand_index(self) -> float:
        """The share of pixel pairs that both maps join or both separate."""
        pixels = self.counts.sum()
        squares = (self.sizes**2).sum() + (self.true_sizes**2).sum() - 2 * (self.counts**2).sum()
        return float(1 - squares / max(pixels * (pixels - 1), 1))

    @property
    def variation_of_information(self) -> float:
        """H(result | truth) + H(truth | result), in bits."""
        ratios = self.sizes[self.rows] * self.true_sizes[self.columns] / self.counts**2
        return float(np.average(np.log2(ratios), weights=self.counts))

    @property
    def covering(self) -> float:
        """The best intersection over union of each true segment, weighted by its size."""
        best = np.zeros(len(self.true_labels))
        np.maximum.at(best, self.columns, self.dice / (2 - self.dice))
        return float(np.average(best, weights=self.true_sizes))

    def equal_cells(self) -> Array:
        """Return the cells whose two labels are the same number."""
        return np.flatnonzero(self.labels[self.rows] == self.true_labels[self.columns])

    def matched_cells(self) -> Array:
        """Return the cells, at most one in each row and column, that hold the most pixels."""
        order = np.lexsort((-self.counts, self.columns))
        largest = order[np.unique(self.columns[order], return_index=True)[1]]
        if np.bincount(self.rows[largest]).max() == 1:  # No two true labels compete.
            return largest

        from smmseg.metrics.matching import heaviest_matching

        return heaviest_matching(self.rows, self.columns, self.counts)


def _numbered(values: Array) -> tuple[Array, Array]:
    """Return the distinct values, and the place of each value among them."""
    distinct = np.unique(values)
    return distinct, np.searchsorted(distinct, values)
