"""What commands show: results on stdout, progress and messages on stderr.

Nothing here is read as markup, and Rich is loaded only for a terminal.
"""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile

import typer

WIDTH = 80


def say(message: str) -> None:
    """Write one line to stderr."""
    print(_printable(message), file=sys.stderr)


def show(line: str = "") -> None:
    """Write one line to stdout."""
    typer.echo(_printable(line))


def show_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Write aligned columns to stdout, the first to the left and the others to the right."""
    cells = [[_printable(str(cell)) for cell in row] for row in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    heading, *names = (row[0] for row in cells)
    room = WIDTH - sum(widths) - 2 * len(widths)
    names = [heading, *(_shortened(names, room) if first > room else names)]
    first = max(map(len, names))
    for number, (name, (_, *others)) in enumerate(zip(names, cells, strict=True)):
        line = "  ".join([name.ljust(first), *map(str.rjust, others, widths)]).rstrip()
        typer.secho(line, bold=number == 0)


@contextmanager
def progress(title: str, quiet: bool = False) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, total) that moves a bar, which only a terminal shows."""
    if quiet or not sys.stderr.isatty():
        yield lambda done, total: None
        return

    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        task = display.add_task(_printable(title), total=None)
        yield lambda done, total: display.update(task, completed=done, total=total)


def with_flags(message: str) -> str:
    """Spell a library message's settings as flags: `mask='all'` becomes '--mask all'."""

    def flag(setting: re.Match[str]) -> str:
        name, value = setting[1].replace("_", "-"), setting[2].strip("'")
        return {"True": f"'--{name}'", "False": f"'--no-{name}'"}.get(value, f"'--{name} {value}'")

    return re.sub(r"`([a-z_]+)=([^`]+)`", flag, message)


def counted(count: int, noun: str) -> str:
    """Return "1 file" or "2 files"."""
    return f"{count} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[object], most: int = 3) -> str:
    """Return the first few items, and how many more there are."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def _shortened(names: list[str], room: int) -> list[str]:
    """Drop the folder that paths share, and then their middles if they stay distinct."""
    folders = zip(*(name.split("/")[:-1] for name in names if "/" in name), strict=False)
    shared = "".join(f"{level[0]}/" for level in takewhile(lambda f: len(set(f)) == 1, folders))
    names = [name.removeprefix(shared) for name in names]
    half = max(room - 3, 16) // 2
    cut = [f"{n[:half]}...{n[-half:]}" if len(n) > max(room, 19) else n for n in names]
    return cut if len(set(cut)) == len(set(names)) else names


def _printable(text: str) -> str:
    """Spell out the control characters that a file name may hold."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
