"""The summary of each class."""

from collections.abc import Iterator
from math import prod

import numpy as np

from smmseg.geometry import Geometry
from smmseg.image import Array
from smmseg.mixture import Components
from smmseg.segmentation.brain.tissues import tissue_names
from smmseg.segmentation.result import ClassSummary
from smmseg.settings import SegmentSettings


def summaries(
    components: Components, labels: Array, geometry: Geometry, tissues: bool
) -> tuple[ClassSummary, ...]:
    """Describe components that are in label order and in the image's units."""
    names = tissue_names(labels) if tissues and len(components) == 3 else None
    measured = geometry.unit == "mm" and labels.ndim == 3
    freedom = components.degrees_of_freedom
    sizes = (int(np.count_nonzero(labels == index + 1)) for index in range(len(components)))
    return tuple(
        ClassSummary(
            label=index + 1,
            name=names[index] if names else None,
            pixels=size,
            millilitres=size * prod(geometry.spacing) / 1000 if measured else None,
            mean=tuple(components.means[index].tolist()),
            scale=tuple(map(tuple, components.scales[index].tolist())),
            degrees_of_freedom=None if freedom is None else float(freedom[index]),
        )
        for index, size in enumerate(sizes)
    )


def remarks(classes: tuple[ClassSummary, ...], settings: SegmentSettings) -> Iterator[str]:
    """Yield a sentence for each way in which the classes are not what was asked for."""
    empty = [str(summary.label) for summary in classes if not summary.pixels]
    if empty and not settings.regions:
        yield (
            f"No pixel went to class {', '.join(empty)}. Use fewer classes or, for objects of "
            "a pixel or two, `template_size=1` and `beta=0`."
        )
    if settings.tissues and len(classes) != 3:
        yield "Tissues are named only when K is 3."
