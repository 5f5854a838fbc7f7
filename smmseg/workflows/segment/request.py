"""What is asked of `segment`, and the files that this means for one image."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec

from smmseg import io
from smmseg.errors import SettingsError
from smmseg.geometry import Geometry
from smmseg.io.records.mixtures import stored_mixture
from smmseg.segmentation import FittedMixture
from smmseg.segmentation.plan import Order
from smmseg.settings import SegmentSettings
from smmseg.settings.segmentation import MASK_WORDS
from smmseg.workflows.batch.resuming import fingerprint
from smmseg.workflows.paths.destination import names_a_file
from smmseg.workflows.paths.names import companion, companions


@dataclass(frozen=True, kw_only=True)
class Request:
    """What is asked for every image.

    Attributes:
        settings: How to segment.
        channels: Files or patterns of the subject's other contrasts.
        priors: Files or patterns that hold one probability map for each class between them.
        atlas: Files or patterns of aligned label maps, to make the priors from instead.
        mixture: The classes, if they are not to be fitted to each image.
        probabilities: Whether to write the posteriors.
        fractions: Whether to write the partial volumes.
        bias_field: Whether to write the bias field and the corrected image.
        overwrite: Whether to replace results that came from another image.
        resume: Whether to keep finished results of the same inputs and settings.
    """

    settings: SegmentSettings
    channels: Sequence[str] = ()
    priors: Sequence[str] = ()
    atlas: Sequence[str] = ()
    mixture: FittedMixture | None = None
    probabilities: bool = False
    fractions: bool = False
    bias_field: bool = False
    overwrite: bool = False
    resume: bool = False

    def __post_init__(self) -> None:
        if self.priors and self.atlas:
            raise SettingsError("give either --priors or --atlas, not both")

    @property
    def masks(self) -> list[str]:
        """The file or pattern of the mask, if there is one."""
        return [] if self.settings.mask in (None, *MASK_WORDS) else [str(self.settings.mask)]

    @property
    def extras(self) -> list[str]:
        """The kinds of output that are written only on request."""
        fields = ["probabilities"] * self.probabilities + ["fractions"] * self.fractions
        return fields + ["bias", "corrected"] * self.bias_field

    @property
    def order(self) -> Order:
        """What is asked of the numerical core."""
        return Order(
            self.settings, self.mixture, bool(self.masks), self.probabilities, self.fractions
        )

    def job(self, image: Path, prefix: Path, labels: Path | None = None) -> "Job":
        """Return the job for one image, with its patterns filled in."""
        masks = [companion(pattern, image) for pattern in self.masks]
        channels, priors = (
            [path for pattern in patterns for path in companions(pattern, image)]
            for patterns in (self.channels, self.priors or self.atlas)
        )
        return Job(self, image, masks, channels, priors, prefix, labels)


@dataclass(frozen=True)
class Job:
    """The files of one segmentation.

    Attributes:
        prefix: The folder and stem that the outputs' paths start with.
        labels: The label map, if it was named outright. There is then no overlay, and a report
            only beside extra outputs, to say whose they are.
        spared: The inputs of other jobs that an output might be named like.
    """

    request: Request
    image: Path
    masks: Sequence[Path]
    channels: Sequence[Path]
    priors: Sequence[Path]
    prefix: Path
    labels: Path | None = None
    spared: Sequence[Path] = ()

    @property
    def inputs(self) -> list[Path]:
        """Every file that is read."""
        images = (self.image, *self.masks, *self.channels, *self.priors)
        return [file for image in images for file in io.source_files(image)]

    @property
    def digest(self) -> str:
        """A digest of all that decides the outputs."""
        request = self.request
        classes = request.mixture and msgspec.to_builtins(stored_mixture(request.mixture))
        options = request.channels, request.priors, request.atlas, request.extras, classes
        return fingerprint([asdict(request.settings), *options], self.inputs)

    def outputs(self, geometry: Geometry) -> dict[str, Path]:
        """Return the path of each kind of output but the report."""
        suffixes = {"labels": io.label_suffix(geometry), "overlay": ".png"}
        suffixes |= dict.fromkeys(self.request.extras, io.float_suffix(geometry))
        paths = {kind: Path(f"{self.prefix}_{kind}{end}") for kind, end in suffixes.items()}
        if self.labels:
            return {"labels": self.labels} | {kind: paths[kind] for kind in self.request.extras}
        return paths


def single_job(request: Request, image: Path, output: Path) -> Job:
    """Return the job for an image given alone, whose `output` is a folder or the label map."""
    if names_a_file(output):
        return request.job(image, output.with_name(io.stem(output)), output)
    return request.job(image, output / io.stem(image))
