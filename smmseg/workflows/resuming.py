"""What an earlier segmentation left behind, and whether it still stands."""

import json
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from smmseg import __version__
from smmseg.io.formats import suffix
from smmseg.io.records import Report, read_record
from smmseg.workflows.destination import identity
from smmseg.workflows.names import OUTPUT_KINDS, report_path


def earlier_report(prefix: Path) -> Report | None:
    """Return the report of the outputs named `<prefix>_<kind>`, if there is a sound one."""
    return read_record(report_path(prefix), Report)


def recorded_outputs(prefix: Path, report: Report | None) -> list[Path]:
    """Return the outputs that a report lists."""
    outputs = report.outputs if report else {}
    return [Path(f"{prefix}_{k}{suffix(outputs[k])}") for k in OUTPUT_KINDS if k in outputs]


def fingerprint(options: object, inputs: Sequence[Path]) -> str:
    """Return a digest of what decides the outputs, with files known by their size and date."""
    states = [(s.st_size, s.st_mtime_ns) for s in (f.stat() for f in inputs if f.exists())]
    return sha256(json.dumps([__version__, options, identity(inputs), states]).encode()).hexdigest()


def finished(prefix: Path, digest: str) -> Report | None:
    """Return the report of an earlier run of this very job, if all its outputs followed it."""
    report = earlier_report(prefix)
    if not report or report.fingerprint != digest:
        return None
    written = report_path(prefix).stat().st_mtime_ns
    outputs = recorded_outputs(prefix, report)
    return report if all(p.exists() and p.stat().st_mtime_ns >= written for p in outputs) else None
