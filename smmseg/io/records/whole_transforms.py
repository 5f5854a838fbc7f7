"""Between a transform of any kind and its entry in transforms.json, with a file for any warp."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from msgspec import structs

from smmseg.errors import InputError
from smmseg.image import Array
from smmseg.io.atomic import atomic
from smmseg.io.failures import naming_the_file
from smmseg.io.records.fingerprints import fingerprint
from smmseg.io.records.transforms import Beside, Entry, TransformFile, read_transforms
from smmseg.io.reprojection import Reprojection, by_map
from smmseg.transforms import Transform, Warp


@dataclass(frozen=True)
class Stored:
    """A transforms.json, and the path from which its warps are found."""

    path: Path
    record: TransformFile

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the file. A warp is read only when its transform is asked for."""
        return cls(path, read_transforms(path))

    @property
    def files(self) -> list[Path]:
        """The file itself, and those of its warps."""
        return [self.path, *(self.path.parent / e.warp.name for e in self.record.images if e.warp)]

    def transform(self, entry: Entry) -> Transform:
        """Return the whole map from points of the reference to those of an image."""
        fitted, record = Transform(entry.correction or entry.matrix), self.record
        if entry.warp:
            fitted = self._warp(entry.warp, fitted)
        if entry.correction:
            return by_map(record.geometry(record.reference), record.geometry(entry)) @ fitted
        return fitted

    def _warp(self, file: Beside, overall: Transform) -> Warp:
        path = self.path.parent / file.name
        if not path.is_file():
            raise InputError(f"{path}: this warp is missing; keep it beside {self.path.name}")
        if fingerprint(path) != file.fingerprint:
            raise InputError(f"{path}: not the warp that was written with {self.path.name}")
        with naming_the_file(path), np.load(path) as arrays:
            return Warp.from_arrays({**arrays, "matrix": overall.matrix})


def has_warp(transform: Transform) -> bool:
    """Whether the transform needs a file beside transforms.json."""
    return any(isinstance(step, Warp) for step in transform.steps)


def store(entry: Entry, transform: Transform, warp_path: Path) -> Entry:
    """Write any warp, and return the entry with what its matrix does not say of the transform.

    The transform's steps are matrices with at most one warp, and then perhaps a reprojection.
    """
    fitted = Transform.identity(transform.dims)
    for step in transform.steps:
        if isinstance(step, Reprojection):
            return structs.replace(entry, correction=fitted.matrix.tolist())
        if isinstance(step, Warp):
            lattice = np.linalg.solve(fitted.matrix, step.lattice)
            with atomic(warp_path) as file:
                np.savez_compressed(
                    file, lattice=lattice, displacements=_compact(step.displacements)
                )
            entry = structs.replace(entry, warp=Beside(warp_path.name, fingerprint(warp_path)))
        fitted = Transform(step.matrix) @ fitted
    return entry


def _compact(displacements: Array) -> Array:
    """Return the numbers in half precision, if that changes none of them."""
    halves = displacements.astype(np.float16)
    return halves if np.array_equal(halves, displacements) else displacements
