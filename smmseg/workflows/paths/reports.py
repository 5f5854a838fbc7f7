"""What an earlier segmentation left behind."""

from pathlib import Path

from smmseg.io.names import suffix
from smmseg.io.records.reports import Report, read_record
from smmseg.workflows.paths.names import OUTPUT_KINDS, report_path


def earlier_report(prefix: Path) -> Report | None:
    """Return the report of the outputs named `<prefix>_<kind>`, if there is a sound one."""
    return read_record(report_path(prefix), Report)


def recorded_outputs(prefix: Path, report: Report | None) -> list[Path]:
    """Return the outputs that a report lists."""
    outputs = report.outputs if report else {}
    return [Path(f"{prefix}_{k}{suffix(outputs[k])}") for k in OUTPUT_KINDS if k in outputs]
