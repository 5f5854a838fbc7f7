"""Whether what an earlier run of a job left behind still stands."""

import json
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from smmseg import __version__
from smmseg.workflows.paths.destination import identity


def fingerprint(options: object, inputs: Sequence[Path]) -> str:
    """Return a digest of what decides the outputs, with files known by their size and date."""
    states = [(s.st_size, s.st_mtime_ns) for s in (f.stat() for f in inputs if f.exists())]
    return sha256(json.dumps([__version__, options, identity(inputs), states]).encode()).hexdigest()


def is_complete(record: Path, outputs: Sequence[Path]) -> bool:
    """Return whether every output followed its record, which a job writes first."""
    written = record.stat().st_mtime_ns
    return all(path.exists() and path.stat().st_mtime_ns >= written for path in outputs)
