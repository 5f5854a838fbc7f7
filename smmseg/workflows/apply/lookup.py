"""Which of the images in a transforms.json a path means."""

from pathlib import Path

from smmseg.errors import InputError
from smmseg.io.records.fingerprints import fingerprint
from smmseg.io.records.transforms import Entry, closest_path
from smmseg.io.records.whole_transforms import Stored


def by_content(stored: Stored, wanted: str, content: str | None) -> list[Entry]:
    """Return the entries of the file with this fingerprint. Names only tell copies apart."""
    entries = stored.record.all_entries
    paths = [entry.path for entry in entries if content and entry.fingerprint == content]
    return stored.record.entries(closest_path(wanted, paths) or paths[0]) if paths else []


def by_name(stored: Stored, wanted: str, *, outputs: bool) -> list[Entry]:
    """Return the entries of the file with this name or, with `outputs`, whose copy has it."""
    entries = stored.record.all_entries
    path = closest_path(wanted, (entry.path for entry in entries))
    if path is None and outputs:
        path = next((entry.path for entry in entries if entry.output == Path(wanted).name), None)
    return stored.record.entries(path) if path else []


def named_entries(stored: Stored, name: Path) -> list[Entry]:
    """Return the entries of an image that the user names. Its file need no longer exist."""
    wanted, content = str(name.absolute()), fingerprint(name) if name.exists() else None
    entries = by_content(stored, wanted, content) or by_name(stored, wanted, outputs=True)
    if not entries:
        raise InputError(f"{name} is not in {stored.path}, which holds {choices(stored)}")
    return entries


def own_entries(stored: Stored, source: Path, *, inverse: bool) -> list[Entry]:
    """Return the entries of a file that was itself registered, and refuse a mere namesake."""
    wanted = str(source.absolute())
    if entries := by_content(stored, wanted, fingerprint(source)):
        return entries
    entries = by_name(stored, wanted, outputs=inverse)
    if entries and (not entries[0].fingerprint or (inverse and entries[0].output == source.name)):
        return entries
    fault = f"is not the {entries[0].path} that was registered" if entries else "is not"
    raise InputError(
        f"{source} {fault} in {stored.path}; say with --as whose transform to use: "
        + choices(stored)
    )


def choices(stored: Stored) -> str:
    """Return the first few of the files that were registered."""
    known = list(dict.fromkeys(entry.path for entry in stored.record.images))
    return ", ".join(known[:8] + ["..."] * (len(known) > 8))
