"""The JSON files that smmseg leaves beside its results, and reads again on a later run."""

import json
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from smmseg.io.atomic import write_text

Record = TypeVar("Record", bound=Struct)


class Origin(Struct, frozen=True):
    """What every record has: the input that its results came from."""

    sources: list[str]


class FittedClass(Struct, frozen=True):
    """A `ClassSummary`, as it is stored."""

    label: int
    name: str | None
    pixels: int
    millilitres: float | None
    mean: tuple[float, ...]
    scale: tuple[tuple[float, ...], ...]
    degrees_of_freedom: float | None
    fractional_pixels: float | None = None


class Ending(Struct, frozen=True):
    """A `Convergence`, as it is stored."""

    iterations: int
    converged: bool
    log_likelihoods: tuple[float, ...]
    objective: float


class Measured(Struct, frozen=True):
    """What was measured of the instrument, in the image's own units.

    Attributes:
        blur: The σ along each axis, in pixels.
        deblurred: Whether the labels come from the model of blurred means.
        shading: The lowest and the highest gain, if there was shading.
        shading_width: The σ of its finest detail, in pixels.
        noise_knee: For each channel, the value above which the spread grows with the signal.
    """

    blur: tuple[float, ...]
    deblurred: bool
    shading: tuple[float, float] | None
    shading_width: float | None
    noise_knee: tuple[float, ...] | None


class StoredMixture(Struct, frozen=True, omit_defaults=True):
    """A `FittedMixture`, as it is stored, in the space in which it was fitted."""

    offset: list[float]
    spread: list[float]
    means: list[list[float]]
    scales: list[list[list[float]]]
    proportions: list[float]
    degrees_of_freedom: list[float] | None = None
    handicaps: list[float] | None = None
    axes: list[list[float]] | None = None
    dark: list[float] | None = None
    knee: list[float] | None = None
    blur: tuple[float, ...] | None = None
    noise_width: float = 0.0
    shaded: bool = False


class Report(Struct, frozen=True, kw_only=True):
    """`<stem>_report.json`. A field that is added to format 1 needs a default.

    Attributes:
        smmseg: The version that wrote it.
        input: The image's absolute path.
        sources: The same with links resolved, which tells one image from another.
        companions: The files of its "masks", "channels" and "priors".
        fingerprint: A digest of all that decided the outputs.
        outputs: The name of each kind of output, beside this file.
        shape: The grid of one frame.
        frames: How many the image has.
        regions: How many the label map holds, if it holds regions rather than the classes.
        problems: The ways in which the result is not what was asked for.
        mixture: The classes in full, for labelling other images.
    """

    format: Literal[1]
    smmseg: str
    input: str
    sources: list[str]
    companions: dict[str, list[str]]
    fingerprint: str
    outputs: dict[str, str]
    shape: tuple[int, ...]
    frames: int = 1
    spacing: tuple[float, ...]
    unit: str | None
    settings: dict[str, Any]
    notes: tuple[str, ...]
    regions: int | None
    classes: list[FittedClass]
    convergence: Ending
    problems: tuple[str, ...] = ()
    measured: Measured | None = None
    mixture: StoredMixture | None = None


def read_record(path: Path, kind: type[Record]) -> Record | None:
    """Return a record, or None if the file is missing, damaged or something else."""
    try:  # msgspec's own parser refuses file names that are not Unicode.
        return msgspec.convert(json.loads(path.read_bytes()), kind, str_keys=True)
    except (OSError, ValueError, RecursionError, msgspec.ValidationError):
        return None


def write_record(path: Path, record: Struct) -> None:
    """Write a record as indented JSON."""
    write_text(path, json.dumps(msgspec.to_builtins(record), indent=2) + "\n")
