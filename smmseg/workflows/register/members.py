"""The images that one `register` job aligns: several files, or the frames of one."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Image
from smmseg.io import Frames, image_suffix, is_image_name, read_frames, read_image, stem
from smmseg.workflows.paths.names import distinct_stems

WORKING_BYTES = 8  # For each pixel: its pyramid, and later its resampled copy.


@dataclass(frozen=True, eq=False)
class Member:
    """One image of an ensemble.

    Attributes:
        image: Its pixels.
        path: Its file.
        stem: What its own outputs are named after. No two members share it.
        frame: Its number in that file, from 1, if the file is the whole ensemble.
    """

    image: Image
    path: Path
    stem: str
    frame: int | None = None


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Images in the order given.

    Attributes:
        members: At least two, all in one kind of space.
        reference: The position of the reference.
        frames: The file that they came from, if they share one.
    """

    members: Sequence[Member]
    reference: int
    frames: Frames | None = None

    @property
    def images(self) -> list[Image]:
        """The members' pixels."""
        return [member.image for member in self.members]

    @property
    def grid(self) -> Geometry:
        """The reference's geometry."""
        return self.members[self.reference].image.geometry

    def registered_names(self) -> list[str]:
        """Return each member's output file name, in a format that keeps the reference's header."""
        if self.frames:
            name = f"{stem(self.members[0].path)}_registered"
            return [name + image_suffix(self.frames.source.frame(0))] * len(self.members)
        return [
            f"{member.stem}_registered{image_suffix(replace(member.image, geometry=self.grid))}"
            for member in self.members
        ]


def read_ensemble(paths: Sequence[Path], reference: str | None = None) -> Ensemble:
    """Read the images of one job.

    Args:
        paths: The files. One alone is taken apart into its frames, pages or bands.
        reference: One of the files, a further file, or the number of an image from 1.
    """
    paths = list(paths)
    for folder in filter(Path.is_dir, paths):
        ending = next((p.suffix for p in sorted(folder.iterdir()) if is_image_name(p)), ".tif")
        example = f"smmseg register {shlex.quote(str(folder))}/*{ending}"
        raise InputError(f"{folder} is a folder; name its images, as in: {example}")
    if reference is None or (reference.isdecimal() and not Path(reference).exists()):
        position = int(reference or 1) - 1
    else:
        if not any(_same_file(path, reference) for path in paths):
            paths.append(Path(reference))
        position = [_same_file(path, reference) for path in paths].index(True)
    members, frames = _read_one(paths[0]) if len(paths) == 1 else (_read_several(paths), None)
    if position not in range(len(members)):
        raise InputError(f"--reference {reference}: the images are numbered 1 to {len(members)}")
    return Ensemble(members, position, frames)


def _same_file(path: Path, other: str) -> bool:
    return os.path.realpath(path) == os.path.realpath(other)


def _read_one(path: Path) -> tuple[list[Member], Frames]:
    frames = read_frames(path, bytes_per_value=WORKING_BYTES)
    if len(frames.images) < 2:
        raise InputError(
            f"{path}: holds one image; give at least two images, or one file of several frames, "
            "pages or bands"
        )
    digits = len(str(len(frames.images)))
    numbered = enumerate(frames.images, 1)
    return [Member(image, path, f"{stem(path)}_{n:0{digits}}", n) for n, image in numbered], frames


def _read_several(paths: Sequence[Path]) -> list[Member]:
    members: list[Member] = []
    for path, name in zip(paths, distinct_stems(paths), strict=True):
        # The images read so far have yet to take their working memory.
        image = read_image(path, bytes_per_pixel=WORKING_BYTES * (len(members) + 1))
        if members and _space(image) != _space(members[0].image):
            raise InputError(
                f"{path} is {_space(image)} and {paths[0]} is {_space(members[0].image)}; "
                "the images of an ensemble must be of one kind"
            )
        members.append(Member(image, path, name))
    return members


def _space(image: Image) -> str:
    if image.geometry.in_world_space:
        return "a 3-D volume in world space"
    return "a 2-D image" if len(image.geometry.shape) == 2 else "a 3-D stack"
