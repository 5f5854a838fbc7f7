"""Which image each CSV file of landmarks belongs to."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from smmseg.errors import InputError
from smmseg.image import Array
from smmseg.io import stem
from smmseg.io.records.points import read_points
from smmseg.workflows.paths.names import companion


def read_landmarks(names: Sequence[str], images: Sequence[Path], dims: int) -> dict[int, Array]:
    """Return the (N, dims) landmarks of each image that has some, by the image's position.

    Row n of every file is the same landmark, and is NaN where a file lacks it.

    Args:
        names: Patterns such as "{stem}.csv", or files. Files belong to the images whose names
            theirs start with or, failing that, are one for each image in order.
        images: Their paths.
        dims: The number of coordinates.
    """
    files = _by_pattern(names, images) if "{" in names[0] else _by_name(names, images)
    found = {image: read_points(path, dims).coordinates for image, path in files.items()}
    rows = max(map(len, found.values()), default=0)
    return {
        image: np.pad(points, ((0, rows - len(points)), (0, 0)), constant_values=np.nan)
        for image, points in found.items()
    }


def in_both(first: Array, second: Array) -> tuple[Array, Array]:
    """Return the landmarks that two images both have."""
    both = np.isfinite(first + second).all(axis=1)
    return first[both], second[both]


def _by_pattern(patterns: Sequence[str], images: Sequence[Path]) -> dict[int, Path]:
    paths = (
        (i, companion(pattern, image)) for pattern in patterns for i, image in enumerate(images)
    )
    return {image: path for image, path in paths if path.exists()}


def _by_name(names: Sequence[str], images: Sequence[Path]) -> dict[int, Path]:
    paths = list(map(Path, names))
    owners = [_owner(path, images) for path in paths]
    files = {owner: path for owner, path in zip(owners, paths, strict=True) if owner is not None}
    if len(files) == len(paths):
        return files
    if len(paths) != len(images):
        raise InputError(
            f"{len(paths)} files of landmarks for {len(images)} images; name each after its image, "
            "or give one for each image in order"
        )
    return dict(enumerate(paths))


def _owner(path: Path, images: Sequence[Path]) -> int | None:
    """Return the one image with the longest stem that the name starts with, as a whole word."""
    lengths = [
        len(name) * (path.name.startswith(name) and not path.name[len(name) :][:1].isalnum())
        for name in map(stem, images)
    ]
    longest = max(lengths)
    return lengths.index(longest) if longest and lengths.count(longest) == 1 else None
