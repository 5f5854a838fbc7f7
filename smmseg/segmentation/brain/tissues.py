"""Names for three brain classes, from anatomy alone, so that they hold for any contrast."""

import numpy as np

from smmseg.image import Array

WHITE, GREY, FLUID = "white matter", "grey matter", "CSF"


def tissue_names(class_map: Array) -> list[str]:
    """Name labels 1 to 3 of a map that is 0 outside the brain.

    Grey matter lies between the other two, so it has the most contact with other classes. Of
    the rest, white matter is the one with the smaller share of itself on the brain's surface.
    """
    padded = np.pad(class_map, 1)
    contacts = np.ones((4, 4))
    for axis in range(padded.ndim):
        lines = np.moveaxis(padded, axis, 0)
        pairs = lines[:-1] * 4 + lines[1:]
        contacts += np.bincount(pairs[lines[:-1] != lines[1:]], minlength=16).reshape(4, 4)
    contacts += contacts.T
    grey = int(contacts[1:, 1:].sum(axis=1).argmax()) + 1
    others = [label for label in (1, 2, 3) if label != grey]
    white = min(others, key=lambda label: contacts[0, label] / (1 + np.sum(class_map == label)))
    return [{grey: GREY, white: WHITE}.get(label, FLUID) for label in (1, 2, 3)]
