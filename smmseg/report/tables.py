"""Tables as CSV text that is safe to open in a spreadsheet."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from io import StringIO

Row = Mapping[str, object]

_NEEDS_QUOTE = ("=", "+", "-", "@", "\t", "\r", "'")


def to_csv(rows: Sequence[Row]) -> str:
    """Return the rows under the union of their keys.

    Text that a spreadsheet would run as a formula gets the leading apostrophe that marks text.
    """
    text = StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def column(text: str, name: str) -> Iterator[str]:
    """Yield the filled cells of one column of `to_csv`'s text, as they were given."""
    return (row[name].removeprefix("'") for row in csv.DictReader(StringIO(text)) if row.get(name))


def _cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_NEEDS_QUOTE) else value
