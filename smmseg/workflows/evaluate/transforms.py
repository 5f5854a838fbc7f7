"""Score a transform file against the true transforms."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from smmseg.errors import InputError
from smmseg.io import conform, read_mask
from smmseg.io.records.transforms import Entry, TransformFile, closest_path, read_transforms
from smmseg.metrics.displacement import displacement
from smmseg.transforms import Transform

Pair = tuple[Entry, Entry]  # The estimate, and the truth.


@dataclass(frozen=True)
class ImageScore:
    """One image's err, whether that is above 3 pixels, and the verdict that `register` gave."""

    name: str
    err: float
    failed: bool
    ok: bool | None


@dataclass(frozen=True)
class TransformScores:
    """An ensemble's scores.

    Attributes:
        images: Every image that is in both files, but for the reference.
        reference: The image that both files were brought to.
        unit: That of err: "mm" in world space, otherwise "pixels".
        unpaired: The images that are in only one of the files.
    """

    images: Sequence[ImageScore]
    reference: str
    unit: str
    unpaired: Sequence[str]

    @property
    def err(self) -> float:
        """The mean of the images' err."""
        return fmean(image.err for image in self.images)

    @property
    def failed(self) -> int:
        """How many images failed."""
        return sum(image.failed for image in self.images)

    def as_json(self) -> dict[str, Any]:
        """Return everything as plain data."""
        return {"err": self.err, "failed": self.failed, **asdict(self)}


def evaluate_transforms(result: Path, truth: Path, mask: Path | None = None) -> TransformScores:
    """Pair the images by file name, bring both files to one reference, and measure err.

    Args:
        result: A file written by `register`.
        truth: The true transforms, from any reference.
        mask: An image on the reference's grid. Only its nonzero pixels count.
    """
    found, true = read_transforms(result), read_transforms(truth)
    if len(found.reference.matrix) != len(true.reference.matrix):
        raise InputError(f"one of {result} and {truth} is 2-D and the other 3-D")
    pairs = sorted(_pairs(found, true), key=lambda pair: pair[0] is not found.reference)
    if len(pairs) < 2:
        raise InputError(f"{result} and {truth} have fewer than two file names in common")
    (anchor, true_anchor), *others = pairs
    grid = true.geometry(true_anchor) if true.grids and not found.grids else found.geometry(anchor)
    counted = conform(read_mask(mask), grid, f"{mask}: the mask").values[0] if mask else None

    def score(estimate: Entry, known: Entry) -> ImageScore:
        off = displacement(_from(anchor, estimate), _from(true_anchor, known), grid, counted)
        return ImageScore(estimate.name, off.err, off.failed, estimate.ok)

    paired = {id(entry) for pair in pairs for entry in pair}
    return TransformScores(
        [score(*pair) for pair in others],
        anchor.name,
        "mm" if grid.in_world_space else "pixels",
        [entry.name for entry in (*found.images, *true.images) if id(entry) not in paired],
    )


def _from(origin: Entry, entry: Entry) -> Transform:
    """Return the transform that an entry would have if `origin` were the reference."""
    return entry.transform @ origin.transform.inverse()


def _pairs(found: TransformFile, true: TransformFile) -> list[Pair]:
    """Pair the images. A truth without an identity matrix may have left out the reference."""
    found_paths, true_paths = (dict.fromkeys(e.path for e in file.images) for file in (found, true))
    pairs: list[Pair] = []
    for path in found_paths:
        partner = closest_path(path, true_paths)
        if partner and closest_path(partner, found_paths) == path:
            estimates, truths = _by_frame(found.entries(path)), _by_frame(true.entries(partner))
            pairs += [(entry, truths[n]) for n, entry in estimates.items() if n in truths]
    identity = np.eye(len(true.reference.matrix))
    if not any(estimate is found.reference for estimate, _ in pairs) and not any(
        np.allclose(entry.matrix, identity) for entry in true.images
    ):
        pairs.append((found.reference, Entry(path=found.reference.path, matrix=identity.tolist())))
    return pairs


def _by_frame(entries: Sequence[Entry]) -> dict[int, Entry]:
    """Number the entries of one file, by their order where they do not say."""
    return {entry.frame or number: entry for number, entry in enumerate(entries, 1)}
