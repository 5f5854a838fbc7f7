"""Markdown tables, as the docs show them."""

from collections.abc import Iterable, Sequence


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]], digits: str = ".4f") -> str:
    """Return a table, with floats in the given format."""
    lines = [header, ["---"] * len(header), *rows]
    cells = (
        [format(c, digits) if isinstance(c, float) else str(c) for c in line] for line in lines
    )
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)
