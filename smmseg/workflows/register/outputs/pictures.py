"""The pictures by which to judge a registration."""

from pathlib import Path

from smmseg.io import write_image
from smmseg.io.atomic import atomic
from smmseg.registration import joint_intensities
from smmseg.settings import RegisterSettings
from smmseg.transforms import Transform
from smmseg.workflows.register.outputs.outcome import Outcome


def write_comparison(outcome: Outcome, path: Path) -> None:
    """Write the before-and-after picture."""
    from smmseg.report.alignment import Pair, before_and_after, chosen_for_sheet

    ensemble, entries = outcome.ensemble, outcome.record.images
    anchor, dims = ensemble.anchor, len(ensemble.grid.shape)
    pairs = [
        Pair(entries[i], ensemble.members[i].view.image, *_between_views(outcome, i))
        for i in (anchor, *chosen_for_sheet(entries, anchor, dims))
    ]
    write_image(path, before_and_after(pairs[0], pairs[1:], len(entries) - 1))


def write_scatter(settings: RegisterSettings, outcome: Outcome, path: Path) -> None:
    """Write the joint intensity scatter plot of the reference and a few of the others."""
    from smmseg.report.alignment import shown
    from smmseg.report.scatter import MOST_IMAGES, save_scatter_plot

    ensemble, entries = outcome.ensemble, outcome.record.images
    others = shown(entries, ensemble.anchor, MOST_IMAGES, flagged_first=False)
    # An image that did not register may not even overlap, and would leave no points to plot.
    chosen = [ensemble.anchor, *([i for i in others if entries[i].ok] or others)]
    images = [ensemble.members[i].view.image for i in chosen]
    before, after = (
        joint_intensities(images, [each @ transforms[0].inverse() for each in transforms], settings)
        for transforms in zip(*(_between_views(outcome, i) for i in chosen), strict=True)
    )
    with atomic(path) as file:
        save_scatter_plot(file, before, after, [entries[i].short_name for i in chosen])


def _between_views(outcome: Outcome, image: int) -> tuple[Transform, Transform]:
    """Return the maps from the reference's view to an image's, before and after the fit."""
    members = outcome.ensemble.members
    base, view = members[outcome.ensemble.anchor].view, members[image].view
    return base.to(view, outcome.before[image]), base.to(view, outcome.after[image])
