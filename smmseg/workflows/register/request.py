"""What one `register` job is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from smmseg.errors import SettingsError
from smmseg.settings import RegisterSettings
from smmseg.transforms.resampling import Interpolation
from smmseg.workflows.paths.destination import names_a_file

RECORD = "transforms.json"


@dataclass(frozen=True, kw_only=True)
class RegisterJob:
    """What to register, and what to write.

    Attributes:
        images: The files. One alone is an ensemble of its frames, pages or bands.
        output: A folder or, if one image holds the result, its name.
        settings: How to register.
        reference: A file, the number of an image from 1, or "mean". The default is the first image.
        mask: A file that is nonzero on the part of the reference to fit.
        initial: A file of matrices to start from.
        landmarks: CSV files of matched points to start from, or a pattern for their names.
        ignore_map: Take no notice of where georeferencing puts the images.
        transforms_only: Write no registered images and no before-and-after picture.
        position_only: Write each image's own pixels, with its position corrected.
        merge: Write the registered images as one, of many bands or in colour.
        crop: Cut the registered images to their common overlap.
        interpolation: How their pixels are taken.
        fill: The value for pixels that an image does not cover.
        scatter: Write the joint intensity scatter plot.
        jacobian: Write each image's change of area or volume.
        itk: Write an ITK transform file for each image.
        overwrite: Replace the results of another ensemble.
        stamp: Stored in transforms.json, so that a batch can tell that this job is done.
    """

    images: Sequence[Path]
    output: Path
    settings: RegisterSettings
    reference: str | None = None
    mask: Path | None = None
    initial: Path | None = None
    landmarks: Sequence[str] = ()
    ignore_map: bool = False
    transforms_only: bool = False
    position_only: bool = False
    merge: Literal["bands", "rgb"] | None = None
    crop: bool = False
    interpolation: Interpolation = "linear"
    fill: float | None = None
    scatter: bool = False
    jacobian: bool = False
    itk: bool = False
    overwrite: bool = False
    stamp: str | None = None

    def __post_init__(self) -> None:
        if self.transforms_only + self.position_only + bool(self.merge) > 1:
            raise SettingsError("give only one of --transforms-only, --position-only and --merge")
        if self.position_only and self.crop:
            raise SettingsError("--position-only keeps every pixel, so it cannot go with --crop")
        if self.position_only and self.settings.model in ("projective", "deformable"):
            raise SettingsError(f"a file's position cannot hold a {self.settings.model} transform")

    @cached_property
    def record(self) -> Path | None:
        """Where transforms.json goes. A file that is named outright is written alone."""
        return None if names_a_file(self.output) else self.output / RECORD
