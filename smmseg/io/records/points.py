"""CSV files of points: the columns x, y and perhaps z, among any others."""

import csv
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path
from typing import Self

import numpy as np

from smmseg.errors import InputError
from smmseg.image import Array
from smmseg.io.atomic import atomic
from smmseg.io.failures import naming_the_file

DECIMALS = 6


@dataclass(frozen=True)
class Points:
    """A table, with every cell as it was written.

    Attributes:
        path: Its file.
        header: The names of the columns.
        rows: The cells of each line below.
        axes: The names of the coordinates: "xy" or "xyz".
        delimiter: What separates the cells.
    """

    path: Path
    header: list[str]
    rows: list[list[str]]
    axes: str
    delimiter: str

    @property
    def coordinates(self) -> Array:
        """Shape (N, dims), with NaN for an empty cell."""
        return np.column_stack([self.numbers(axis) for axis in self.axes])

    def has(self, name: str) -> bool:
        """Whether a column has this name, in either case."""
        return name in self._names

    def numbers(self, name: str) -> Array:
        """Return one column, with NaN for an empty cell."""
        column, numbers = self._names.index(name), np.full(len(self.rows), np.nan)
        for index, row in enumerate(self.rows):
            try:
                numbers[index] = float(row[column].replace(",", ".").strip() or "nan")
            except (ValueError, IndexError):
                raise InputError(f"{self.path}: row {index + 2} has no number for {name}") from None
        return numbers

    def moved_to(self, coordinates: Array) -> Self:
        """Return the table with other coordinates. Those that are not finite are left empty."""
        rows = [list(row) for row in self.rows]
        for axis, numbers in zip(self.axes, coordinates.round(DECIMALS).T + 0, strict=True):
            column = self._names.index(axis)
            mark = "," if any("," in row[column] for row in rows) else "."
            for row, number in zip(rows, numbers.tolist(), strict=True):
                row[column] = repr(number).replace(".", mark) if np.isfinite(number) else ""
        return replace(self, rows=rows)

    @property
    def _names(self) -> list[str]:
        return [name.strip().lower() for name in self.header]


def holds_points(path: Path) -> bool:
    """Whether the name is that of a table."""
    return path.suffix.lower() == ".csv" and not path.is_dir()


def read_points(path: Path, dims: int) -> Points:
    """Read a table whose cells are separated by commas, semicolons or tabs."""
    axes = "xyz"[:dims]
    with naming_the_file(path):
        content = path.read_bytes()
        wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        text = content.decode("utf-16" if wide else "utf-8-sig", "surrogateescape")
        delimiter = max(",;\t", key=text.partition("\n")[0].count)
        lines = csv.reader(StringIO(text, newline=""), delimiter=delimiter)
        header, *rows = list(filter(None, lines)) or [[]]
        points = Points(path, header, rows, axes, delimiter)
        if not all(map(points.has, axes)):
            raise InputError(f"its first line must name the columns {','.join(axes)}")
    return points


def write_points(path: Path, points: Points) -> None:
    """Write a table in UTF-8. Bytes that were read in another encoding stay as they were."""
    text = StringIO()
    writer = csv.writer(text, delimiter=points.delimiter, lineterminator="\n")
    writer.writerows([points.header, *points.rows])
    with atomic(path) as file:
        file.write(text.getvalue().encode(errors="surrogateescape"))
