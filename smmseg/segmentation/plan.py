"""All that is decided about an image before its pixels are labelled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from smmseg.errors import InputError
from smmseg.geometry import Geometry
from smmseg.image import Array, Image
from smmseg.parallel import Progress
from smmseg.segmentation.fit.fitting import fit_mixture, stated_classes
from smmseg.segmentation.fit.mixture import FittedMixture
from smmseg.segmentation.label.labeller import Block, Labeller
from smmseg.segmentation.label.misfit import misfits
from smmseg.segmentation.label.summaries import Tally, convergence, summaries
from smmseg.segmentation.measure.series import surveyed
from smmseg.segmentation.measure.survey import Survey
from smmseg.segmentation.methods import resolved
from smmseg.segmentation.prepare.colour import brightness, converted
from smmseg.segmentation.prepare.excerpt import Excerpt
from smmseg.segmentation.prepare.foreground import Background
from smmseg.segmentation.prepare.observations import Observations
from smmseg.segmentation.prepare.sampling import take
from smmseg.segmentation.result import Findings, Optics
from smmseg.settings import SegmentSettings
from smmseg.tiling import CHUNKS, Tile


@dataclass(frozen=True)
class Order:
    """What is asked for one image.

    Attributes:
        settings: How to segment.
        mixture: The classes, if they are not to be fitted to this image.
        masked: Whether the image comes with a mask already applied.
        probabilities: Whether to return the posteriors.
        fractions: Whether to return the partial volumes.
        periods: If the image is frames end to end, the grid of one with the gap after it.
    """

    settings: SegmentSettings
    mixture: FittedMixture | None = None
    masked: bool = False
    probabilities: bool = False
    fractions: bool = False
    periods: tuple[int, ...] = ()

    @property
    def used(self) -> SegmentSettings:
        """The settings with the method's values filled in, and those that given classes fix."""
        return (
            resolved(self.settings) if self.mixture is None else self.mixture.applied(self.settings)
        )


@dataclass(frozen=True, eq=False)
class Plan:
    """The classes and optics of one image, and its tiles. It holds no pixels.

    Attributes:
        labeller: What labels a tile.
        background: The pixels to leave out.
        tiles: They cover every pixel to label.
        own_classes: Whether the classes were fitted to this image.
        notes: Decisions made for the user.
        problems: The ways in which classes that were given do not suit the image.
    """

    labeller: Labeller
    background: Background
    tiles: Sequence[Tile]
    own_classes: bool
    notes: tuple[str, ...]
    problems: tuple[str, ...]

    @classmethod
    def of(
        cls,
        sample: Image,
        order: Order,
        progress: Progress,
        priors: Array | None = None,
        excerpt: Excerpt | None = None,
    ) -> tuple[Self, Image]:
        """Measure and fit an image, or the pixels of its `excerpt`. Return those as fitted too."""
        settings, mixture = order.used, order.mixture
        background = Background.of(sample, settings, order.masked)
        image = converted(background.removed(sample), settings)
        lines = excerpt.lines if excerpt else list(map(np.arange, image.geometry.shape))
        notes = [background.note] if background.note else []
        if settings.color_space == "lab" and len(image.values) == 3 and not image.colour:
            notes.append("The three channels are not marked as colours, so CIELAB was not used.")
        problems: tuple[str, ...] = ()
        if mixture is None:
            mixture, survey, settled = fitted(
                image, lines, settings, priors, progress, order.periods
            )
            if settings.classes == "auto":
                notes.append(f"Chose K = {mixture.settings.classes}.")
        else:
            mixture, settled = replace(mixture, settings=settings), None
            _check_suits(mixture, image, priors)
            observed = Observations.of(image, 1, None, settings)
            survey = surveyed(observed, lines, settings, order.periods, mixture.classes.means)
            problems = misfits(mixture, take(observed.crop.apply(image.values), observed.positions))
            if mixture.blur:
                widths = survey.observed.crop.in_image_order(survey.blur)
                own = replace(mixture.blur, widths=widths) if any(widths) else mixture.blur
                mixture = replace(mixture, blur=own)
        labeller = Labeller(
            mixture,
            Optics.of(survey),
            order.probabilities,
            order.fractions,
            None if excerpt else settled,
        )
        box = excerpt.geometry.whole if excerpt else survey.observed.crop.box
        tiles = labeller.tiles(box, CHUNKS[len(box)] if excerpt else None)
        return cls(
            labeller, background, tiles, order.mixture is None, tuple(notes), problems
        ), image

    def label(self, padded: Image, tile: Tile) -> Block:
        """Label a tile of the image as it was given. See `Labeller.label`."""
        settings = self.labeller.mixture.settings
        return self.labeller.label(converted(self.background.removed(padded), settings), tile)

    def findings(self, tallies: Sequence[Tally], geometry: Geometry) -> Findings:
        """Add up the tiles. It is a problem if a class that was fitted here won no pixel."""
        mixture, problems = self.labeller.mixture, list(self.problems)
        classes = summaries(mixture, tallies, geometry)
        empty = [str(each.label) for each in classes if not each.pixels]
        if empty and self.own_classes and not mixture.settings.regions:
            problems.append(
                f"no pixel went to class {', '.join(empty)}; use fewer classes or, for objects of "
                "a pixel or two, `template_size=1` and `beta=0`"
            )
        return Findings(
            classes=classes,
            mixture=mixture,
            optics=self.labeller.optics,
            convergence=convergence(mixture, tallies),
            notes=self.notes,
            problems=tuple(problems),
        )


def fitted(
    image: Image,
    lines: Sequence[Array],
    settings: SegmentSettings,
    priors: Array | None,
    progress: Progress,
    periods: tuple[int, ...] = (),
) -> tuple[FittedMixture, Survey, Array | None]:
    """Fit classes to a converted image, numbered from dark to bright or as the priors are.

    Return them with the survey, and with the priors π of `fit_mixture`.
    """
    classes = stated_classes(settings, priors, len(image.values))
    settings = replace(settings, classes=classes or "auto")
    survey = surveyed(
        Observations.of(image, classes or 2, priors, settings), lines, settings, periods
    )
    mixture, settled = fit_mixture(survey, settings, priors, progress)
    mixture, order = (
        replace(mixture, shaded=bool(survey.shading)),
        np.arange(len(mixture.components)),
    )
    if priors is None:
        levels = brightness(mixture.classes.means, image, settings.color_space)
        order = np.argsort(levels, kind="stable")
    return mixture.in_order(order), survey, None if settled is None else settled[order]


def _check_suits(mixture: FittedMixture, image: Image, priors: Array | None) -> None:
    channels = len(mixture.features.scaling.offset)
    if len(image.values) != channels:
        raise InputError(f"it has {len(image.values)} channel(s), and the classes have {channels}")
    stated_classes(replace(mixture.settings, means=None), priors, channels)
