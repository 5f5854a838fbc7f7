"""transforms.json: a matrix for each image, and the grids that the matrices join.

The structs below are the format, so a field may be added but never renamed or given another
meaning. Readers ignore fields that they do not know. So a file in which a matrix is not the whole
transform has format 2, which a reader of format 1 refuses rather than apply it in part.
"""

import json
from collections.abc import Iterable, Sequence
from itertools import takewhile
from math import prod
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec import Meta, Struct

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.io.atomic import write_text
from smmseg.io.failures import naming_the_file
from smmseg.io.formats.registry import Header
from smmseg.io.names import AnyPath
from smmseg.transforms import Transform

MATRICES, BEYOND_MATRICES = FORMATS = 1, 2
MAX_PIXELS = 2**40  # Of a grid that is written by blocks.

Matrix = list[list[float]]
Index = Annotated[int, Meta(ge=0)]
Count = Annotated[int, Meta(ge=1)]


class Grid(Struct, frozen=True, omit_defaults=True):
    """A `Geometry` as it is stored. `shape` and `spacing` are in the order of the array's axes."""

    shape: Annotated[tuple[Count, ...], Meta(min_length=2, max_length=3)]
    spacing: tuple[Annotated[float, Meta(gt=0)], ...]
    unit: str | None = None
    world: Matrix | None = None
    header: Header | None = None

    def __post_init__(self) -> None:
        if len(self.spacing) != len(self.shape):
            raise ValueError("a grid needs one spacing for each axis")
        if prod(self.shape) > MAX_PIXELS:
            raise ValueError(f"a grid may have at most {MAX_PIXELS:,} pixels")
        if self.world is not None and Transform(self.world).inverse().dims != 3:
            raise ValueError("a grid's world matrix must be 4x4")

    @classmethod
    def of(cls, geometry: Geometry) -> Self:
        """Return a geometry ready to be stored."""
        world = None if geometry.world is None else geometry.world.tolist()
        header = geometry.header if isinstance(geometry.header, Header) else None
        return cls(geometry.shape, geometry.spacing, geometry.unit, world, header)

    @property
    def geometry(self) -> Geometry:
        """The geometry that was stored."""
        world = None if self.world is None else np.array(self.world)
        placement = None if self.header is None else self.header.placement(self.shape, world)
        return Geometry(self.shape, self.spacing, self.unit, world, self.header, placement)


class MapShift(Struct, frozen=True):
    """What must be added to the position that an image states, in the middle of the overlap.

    Attributes:
        pixels: To the right and down, in the reference's pixels.
        metres: To the east and north; in the map's own units if it names no coordinate system.
    """

    pixels: tuple[float, float]
    metres: tuple[float, float]


class Beside(Struct, frozen=True):
    """A file in the same folder, and the fingerprint that tells it from a namesake."""

    name: Annotated[str, Meta(pattern=r"^[^/\\]+$")]
    fingerprint: str


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One image. A file of true transforms needs only `path` and `matrix`.

    Attributes:
        path: The file, as it was given.
        frame: Which frame, page or band of it, from 1, if the file was taken apart.
        matrix: From points of the reference to the same points of this image. With a warp it is
            the global part, and with a correction the nearest matrix.
        warp: The file of the displacement that comes before the matrix, or the correction.
        correction: Across coordinate systems, from points of the reference to those at which the
            image's georeferencing puts the same ground. Reprojecting them gives its own points.
        ok: Whether it registered.
        reason: Why it did not.
        score: The verdict's score.
        misfit: The local misfit that is left, in the units of the reference's points.
        map_shift: How far its georeferencing was out.
        reference: Whether it is the reference.
        grid: The position of its grid in `TransformFile.grids`.
        output: The name of its registered copy, beside this file.
        fingerprint: That of the file's content.
    """

    path: Annotated[str, Meta(min_length=1)]
    frame: Count | None = None
    matrix: Matrix
    warp: Beside | None = None
    correction: Matrix | None = None
    ok: bool | None = None
    reason: str = ""
    score: float | None = None
    misfit: float | None = None
    map_shift: MapShift | None = None
    reference: bool = False
    grid: Index | None = None
    output: str | None = None
    fingerprint: str | None = None

    def __post_init__(self) -> None:
        for matrix in filter(None, [self.matrix or [[]], self.correction]):
            Transform(matrix).inverse()

    @property
    def name(self) -> str:
        """What messages call the image."""
        return self.path if self.frame is None else f"{self.path} #{self.frame}"

    @property
    def short_name(self) -> str:
        """The end of the name, which is where those of an ensemble differ, for a caption."""
        name = "/".join(PureWindowsPath(self.name).parts[-2:])
        name = name if len(name) <= 30 else f"...{name[-28:]}"
        return "".join(letter if letter.isprintable() else "?" for letter in name)


class TransformFile(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The whole file.

    Attributes:
        format: The version of the format.
        model: The motion model that was fitted.
        images: In the order given.
        mean: The reference, if that is the ensemble's own middle: its grid and its mean image.
        grids: Each distinct grid once.
        crop: If outputs are cropped, the start and stop on each array axis of the reference.
        settings: The settings used.
        sources: The files, wherever they were named from, which tells one ensemble from another.
        outputs: The names of the other files of the run, beside this one.
        stamp: In a batch, a digest of all that decided the outputs.
    """

    format: int | None = None
    model: str | None = None
    images: Annotated[list[Entry], Meta(min_length=1)]
    mean: Entry | None = None
    grids: list[Grid] = []
    crop: list[tuple[Index, Index]] | None = None
    settings: dict[str, Any] = {}
    sources: list[str] = []
    outputs: list[str] = []
    stamp: str | None = None

    def __post_init__(self) -> None:
        sizes = {len(entry.matrix) - 1 for entry in self.all_entries}
        if len(sizes | {len(grid.shape) for grid in self.grids}) > 1:
            raise ValueError("it mixes 2-D and 3-D matrices or grids")
        if any(e.grid is not None and e.grid >= len(self.grids) for e in self.all_entries):
            raise ValueError("an image refers to a grid that is not in `grids`")
        for entry in (entry for entry in self.images if entry.correction):
            if not (self.geometry(self.reference).on_map and self.geometry(entry).on_map):
                raise ValueError("a `correction` needs both of its grids to be on a map")
        if self.crop is not None:
            shape = self.geometry(self.reference).shape
            spans = zip(self.crop, shape, strict=False)
            if len(self.crop) != len(shape) or not all(a < b <= size for (a, b), size in spans):
                raise ValueError("`crop` is not a part of the reference's grid")

    @property
    def all_entries(self) -> list[Entry]:
        """The images, and the mean if there is one."""
        return [*self.images, *filter(None, [self.mean])]

    @property
    def reference(self) -> Entry:
        """The mean, or the image that is marked as the reference, or else the first."""
        return self.mean or next((e for e in self.images if e.reference), self.images[0])

    @property
    def box(self) -> list[slice]:
        """The part of the reference's grid that outputs cover."""
        whole = [(0, size) for size in self.geometry(self.reference).shape]
        return [slice(*span) for span in self.crop or whole]

    def geometry(self, entry: Entry) -> Geometry:
        """Return the grid that an image was on."""
        if entry.grid is None:
            raise InputError(f"no grid is stored for {entry.name}; use a file written by register")
        return self.grids[entry.grid].geometry

    def entries(self, path: str) -> list[Entry]:
        """Return the images that are listed under exactly this path."""
        return [entry for entry in self.all_entries if entry.path == path]


def read_transforms(path: AnyPath) -> TransformFile:
    """Read a file written by `register`, or one of true transforms."""
    with naming_the_file(path):
        try:
            document = json.loads(Path(path).read_bytes())
            version = document.get("format", MATRICES) if isinstance(document, dict) else MATRICES
            if version not in FORMATS:
                raise InputError(f"its format is {version!r}, and this smmseg reads 1 and 2")
            return msgspec.convert(document, TransformFile, str_keys=True)
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"not valid JSON ({error})") from None
        except msgspec.ValidationError as error:
            raise InputError(f"not a usable transform file: {error}") from None


def write_transforms(path: AnyPath, transforms: TransformFile) -> None:
    """Write the file with one line for each image and each grid."""

    def text(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    def lines(value: object) -> str:
        if not isinstance(value, list):
            return text(value)
        return "[\n    " + ",\n    ".join(map(text, value)) + "\n  ]"

    document = msgspec.to_builtins(transforms, str_keys=True)
    fields = ",\n".join(f"  {text(key)}: {lines(value)}" for key, value in document.items())
    write_text(path, f"{{\n{fields}\n}}\n")


def distinct_grids(geometries: Sequence[Geometry]) -> tuple[list[Grid], list[int]]:
    """Return each distinct grid once, and the position of each geometry among them."""
    found: dict[bytes, tuple[int, Grid]] = {}
    positions = [
        found.setdefault(msgspec.msgpack.encode(grid), (len(found), grid))[0]
        for grid in map(Grid.of, geometries)
    ]
    return [grid for _, grid in found.values()], positions


def closest_path(wanted: str, paths: Iterable[str]) -> str | None:
    """Return the path with the wanted file name. Folders count only to tell namesakes apart."""
    ending = PureWindowsPath(wanted).parts[::-1]  # Windows paths split at both kinds of slash.

    def likeness(path: str) -> tuple[int, bool]:
        parts = PureWindowsPath(path).parts[::-1]
        shared = sum(takewhile(bool, map(str.__eq__, parts, ending)))
        return shared, shared == len(parts)

    scores = {path: likeness(path) for path in set(paths) if path.endswith(ending[:1])}
    best = sorted(p for p, score in scores.items() if score[0] and score == max(scores.values()))
    if len(best) > 1:
        raise InputError(f"{wanted} could be {' or '.join(best)}; give its folder as well")
    return best[0] if best else None
