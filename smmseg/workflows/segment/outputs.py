"""The images that `segment` writes, for a whole image or for one block."""

from collections.abc import Collection

import numpy as np

from smmseg.image import Array, Image
from smmseg.segmentation import FittedMixture, Optics, Segmentation
from smmseg.segmentation.label.labeller import Block
from smmseg.segmentation.prepare.colour import converted
from smmseg.tiling import Box


def fields_of(
    kinds: Collection[str],
    image: Image,
    box: Box,
    found: Segmentation | Block,
    optics: Optics,
    mixture: FittedMixture,
) -> dict[str, Array]:
    """Return the (channels, *box) values of each kind of output, given the image in that box."""
    labels = found.labels if isinstance(found, Segmentation) else found.class_map
    fields = {
        "labels": labels[None],
        "probabilities": found.probabilities,
        "fractions": found.fractions,
    }
    if "bias" in kinds:
        values = converted(image, mixture.settings).values.astype(np.float32)
        fields |= {
            "bias": optics.gain(len(values), box),
            "corrected": optics.corrected(values, box),
        }
    return {kind: values for kind, values in fields.items() if values is not None}
