"""From posteriors to a class map, and the summary of each class."""

from math import prod

import numpy as np

from smmseg.image import Array, Geometry
from smmseg.mixture import Components, Pixels
from smmseg.mixture.pixels import Slab
from smmseg.segmentation.result import ClassSummary
from smmseg.segmentation.tissues import tissue_names


def class_map(posteriors: Array, order: Array, pixels: Pixels) -> Array:
    """Return the most probable class of each pixel, numbered from 1 in the given order."""
    labels = np.zeros(pixels.grid, np.uint8)

    def label(slab: Slab) -> None:
        # Much quicker than argmax along a short first axis. Invalid pixels have z = 0.
        own, best = labels[slab.own], np.zeros_like(posteriors[0, slab.own])
        for number, index in enumerate(order, start=1):
            candidate = posteriors[index, slab.own]
            np.maximum(own, (candidate > best) * np.uint8(number), out=own)
            np.maximum(best, candidate, out=best)

    pixels.map(label, len(order))
    return labels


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
