"""What every command shows while a batch runs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from smmseg.cli.console import counted, progress, say, show, with_flags

if TYPE_CHECKING:
    from smmseg.workflows.batch.runner import Batch


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("Interrupted. Add --resume to the same command to keep what is finished.")
        raise


def run_batch(batch: "Batch", jobs: int | None, scheduler: str | None, quiet: bool) -> None:
    """Run a batch, say what became of its jobs, and exit with 1 if any failed."""
    from smmseg.workflows.batch.runner import CONTACT_SHEET, SUMMARY

    tally: Counter[str] = Counter({batch.verb: 0})
    notes: Counter[str] = Counter()
    with _resumable(), progress(batch.verb.capitalize(), quiet) as advance:
        advance(0, len(batch.tasks))
        for done, entry in enumerate(batch.run(jobs, scheduler), 1):
            tally["failed" if entry.error else "done before" if entry.resumed else batch.verb] += 1
            if entry.error:
                say(f"error: {with_flags(entry.error)}")
            notes.update(entry.notes)
            advance(done, len(batch.tasks))
    if not quiet:
        for note, count in notes.most_common():
            say(f"{counted(count, 'image')}: {with_flags(note)}")
        show(", ".join(f"{count} {what}" for what, count in tally.items()))
        show(f"See {batch.folder / CONTACT_SHEET} and {batch.folder / SUMMARY}")
    if tally["failed"]:
        raise typer.Exit(1)
