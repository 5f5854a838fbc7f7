"""motion.csv and motion.png: how the frames of a series moved."""

from pathlib import Path

import numpy as np

from smmseg.image import Array
from smmseg.io import write_image
from smmseg.io.atomic import write_text
from smmseg.io.records.transforms import Entry
from smmseg.metrics.motion import Motion, series_motion
from smmseg.report.tables import Row, to_csv
from smmseg.transforms import Transform
from smmseg.workflows.register.outputs.outcome import Outcome


def write_motion_table(outcome: Outcome, path: Path) -> None:
    """Write a row for each frame."""
    rows: list[Row] = []
    for entries, motion in _motions(outcome):
        unit = motion.unit
        columns = {f"shift_{axis}_{unit}": curve for axis, curve in _by_axis(motion.shifts).items()}
        for axis, curve in _by_axis(motion.angles).items():
            columns["_".join(filter(None, ["angle", axis, "deg"]))] = curve
        columns |= {"zoom": motion.zooms, f"framewise_displacement_{unit}": motion.displacements}
        numbers = (np.column_stack([*columns.values()]).round(5) + 0).tolist()
        rows += [
            {"file": entry.path, "frame": frame}
            | dict(zip(columns, own, strict=True))
            | {f"misfit_{unit}": entry.misfit, "score": entry.score, "ok": int(bool(entry.ok))}
            for frame, (entry, own) in enumerate(zip(entries, numbers, strict=True), 1)
        ]
    write_text(path, to_csv(rows))


def write_motion_plot(outcome: Outcome, path: Path) -> None:
    """Plot the shifts, any turns and the framewise displacement, one series after another."""
    from smmseg.report.motion import motion_plot

    entries, motions = zip(*_motions(outcome), strict=True)
    shifts, angles, steps = (
        np.concatenate([getattr(motion, name) for motion in motions])
        for name in ("shifts", "angles", "displacements")
    )
    unit = motions[0].unit
    panels = [
        (f"Shift ({unit})", _by_axis(shifts)),
        *[("Angle (degrees)", _by_axis(angles))] * bool(angles.round(5).any()),
        (f"Framewise displacement ({unit})", {"": steps}),
    ]
    write_image(path, motion_plot(panels, [bool(e.ok) for series in entries for e in series]))


def _motions(outcome: Outcome) -> list[tuple[list[Entry], Motion]]:
    """Return each series' entries, and their motion from where each image lay."""
    undone = {start: np.linalg.inv(start.matrix) for start in set[Transform](outcome.before)}
    moves = [undone[a] @ b.matrix for a, b in zip(outcome.before, outcome.after, strict=True)]
    entries, grid = outcome.record.images, outcome.ensemble.grid
    return [
        ([entries[i] for i in series], series_motion([moves[i] for i in series], grid))
        for series in outcome.ensemble.series
    ]


def _by_axis(columns: Array) -> dict[str, Array]:
    return dict(zip("xyz" if columns.shape[1] > 1 else [""], columns.T, strict=False))
