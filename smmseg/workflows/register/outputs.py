"""The files that `register` writes beside transforms.json."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from smmseg.image import Image
from smmseg.io import write_frames, write_image
from smmseg.io.atomic import atomic
from smmseg.io.records.itk import itk_space, write_itk
from smmseg.io.records.transforms import TransformFile
from smmseg.parallel import thread_map
from smmseg.registration import joint_intensities
from smmseg.settings import RegisterSettings
from smmseg.transforms import Transform, resample
from smmseg.workflows.register.members import Ensemble

Writer = Callable[[Path, TransformFile], None]
"""Writes one file, given what was found. Writers are made before the fit, so that every name
can be checked first."""


def write_registered(ensemble: Ensemble, index: int, path: Path, found: TransformFile) -> None:
    """Write the file that holds one member, which for a frame holds all the others too."""

    def moved(index: int) -> Image:
        image, entry = ensemble.members[index].image, found.images[index]
        on_grid = image if entry.reference else resample(image, entry.transform, ensemble.grid)
        return on_grid.cropped(found.box)

    if ensemble.frames:
        write_frames(path, thread_map(moved, range(len(ensemble.members))), ensemble.frames)
    else:
        write_image(path, moved(index))


def write_comparison(ensemble: Ensemble, path: Path, found: TransformFile) -> None:
    """Write the before-and-after picture."""
    from smmseg.report.alignment import before_and_after

    write_image(path, before_and_after(ensemble.images, found))


def write_scatter(
    ensemble: Ensemble, settings: RegisterSettings, path: Path, found: TransformFile
) -> None:
    """Write the joint intensity scatter plot of the reference and a few of the others."""
    from smmseg.report.alignment import shown
    from smmseg.report.scatter import MOST_IMAGES, save_scatter_plot

    others = shown(found, MOST_IMAGES, flagged_first=False)
    # An image that did not register may not even overlap, and would leave no points to plot.
    chosen = [ensemble.reference, *([i for i in others if found.images[i].ok] or others)]
    images, entries = [ensemble.images[i] for i in chosen], [found.images[i] for i in chosen]
    unmoved = [Transform.identity(len(ensemble.grid.shape))] * len(chosen)
    before = joint_intensities(images, unmoved, settings)
    after = joint_intensities(images, [entry.transform for entry in entries], settings)
    with atomic(path) as file:
        save_scatter_plot(file, before, after, [entry.short_name for entry in entries])


def itk_writers(ensemble: Ensemble) -> dict[str, Writer]:
    """Return a writer of an ITK transform file for each member, by file name."""
    spaces = [itk_space(member.path, member.image.geometry) for member in ensemble.members]
    from_fixed = spaces[ensemble.reference].inverse()

    def write(index: int, path: Path, found: TransformFile) -> None:
        write_itk(path, spaces[index] @ found.images[index].transform @ from_fixed)

    return {f"{m.stem}_transform.tfm": partial(write, i) for i, m in enumerate(ensemble.members)}
