"""Score a transform file against the true transforms, or against landmarks."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from smmseg.errors import InputError
from smmseg.io import conform, read_mask
from smmseg.io.records.transforms import Entry, TransformFile, closest_path
from smmseg.io.records.whole_transforms import Stored
from smmseg.metrics.displacement import FAILURE, displacement
from smmseg.transforms import Transform
from smmseg.transforms.windows import indices_of
from smmseg.workflows.paths.landmarks import in_both, read_landmarks

Pair = tuple[Entry, Entry]  # The estimate, and the truth.


@dataclass(frozen=True)
class ImageScore:
    """One image's err, whether that is above 3 pixels, and the verdict that `register` gave."""

    name: str
    err: float
    failed: bool
    ok: bool | None


@dataclass(frozen=True)
class LandmarkScore(ImageScore):
    """One image's score, where err is the mean distance between landmarks.

    Attributes:
        median: Of those distances.
        worst: The largest of them.
        before: Their mean without the transform.
        landmarks: How many there are.
    """

    median: float
    worst: float
    before: float
    landmarks: int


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
    estimated, known = Stored.read(result), Stored.read(truth)
    found, true = estimated.record, known.record
    if len(found.reference.matrix) != len(true.reference.matrix):
        raise InputError(f"one of {result} and {truth} is 2-D and the other 3-D")
    pairs = sorted(_pairs(found, true), key=lambda pair: pair[0] is not found.reference)
    if len(pairs) < 2:
        raise InputError(f"{result} and {truth} have fewer than two file names in common")
    (anchor, true_anchor), *others = pairs
    grid = true.geometry(true_anchor) if true.grids and not found.grids else found.geometry(anchor)
    counted = conform(read_mask(mask), grid, f"{mask}: the mask").values[0] if mask else None

    def score(estimate: Entry, right: Entry) -> ImageScore:
        ours, theirs = _between(estimated, anchor, estimate), _between(known, true_anchor, right)
        off = displacement(ours, theirs, grid, counted)
        return ImageScore(estimate.name, off.err, off.failed, estimate.ok)

    paired = {id(entry) for pair in pairs for entry in pair}
    return TransformScores(
        [score(*pair) for pair in others],
        anchor.name,
        "mm" if grid.in_world_space else "pixels",
        [entry.name for entry in (*found.images, *true.images) if id(entry) not in paired],
    )


def evaluate_landmarks(result: Path, names: Sequence[str]) -> TransformScores:
    """Carry the reference's landmarks to each image, and measure their distance from its own.

    Args:
        result: A file written by `register`.
        names: CSV files, or a pattern for them. See `read_landmarks`.
    """
    stored = Stored.read(result)
    found = stored.record
    entries = [entry for entry in found.images if not entry.frame]
    dims = len(found.reference.matrix) - 1
    marks = read_landmarks(names, [Path(entry.path) for entry in entries], dims) if entries else {}
    if len(marks) < 2:
        raise InputError(f"landmarks are needed for at least two of the files in {result}")
    anchor, *others = sorted(marks, key=lambda image: (not entries[image].reference, image))

    def score(image: int) -> LandmarkScore:
        entry, (fixed, moving) = entries[image], in_both(marks[anchor], marks[image])
        if not len(fixed):
            raise InputError(f"{entry.name} has no landmark in common with {entries[anchor].name}")
        carried, grid = _between(stored, entries[anchor], entry)(fixed), found.geometry(entry)
        gaps, at_first = (np.linalg.norm(points - moving, axis=1) for points in (carried, fixed))
        in_pixels = np.linalg.norm(indices_of(carried.T, grid) - indices_of(moving.T, grid), axis=0)
        failed = bool(in_pixels.mean() > FAILURE)
        err, median, worst = float(gaps.mean()), float(np.median(gaps)), float(gaps.max())
        before = float(at_first.mean())
        return LandmarkScore(entry.name, err, failed, entry.ok, median, worst, before, len(gaps))

    return TransformScores(
        [score(image) for image in others],
        entries[anchor].name,
        "mm" if found.geometry(entries[anchor]).in_world_space else "pixels",
        [entry.name for image, entry in enumerate(entries) if image not in marks],
    )


def _between(stored: Stored, origin: Entry, entry: Entry) -> Transform:
    """Return the transform that an entry would have if `origin` were the reference."""
    return stored.transform(entry) @ stored.transform(origin).inverse()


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
    if (
        not found.mean
        and not any(estimate is found.reference for estimate, _ in pairs)
        and not any(np.allclose(entry.matrix, identity) for entry in true.images)
    ):
        pairs.append((found.reference, Entry(path=found.reference.path, matrix=identity.tolist())))
    return pairs


def _by_frame(entries: Sequence[Entry]) -> dict[int, Entry]:
    """Number the entries of one file, by their order where they do not say."""
    return {entry.frame or number: entry for number, entry in enumerate(entries, 1)}
