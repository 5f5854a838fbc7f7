"""The memory that registering an ensemble takes, beyond that of the files which are held."""

from math import prod

from smmseg.workflows.apply.contents import OVERVIEW, Held
from smmseg.workflows.register.inputs.members import Ensemble

# Bytes for each pixel of each image, measured as the process's peak on pictures, movies and scans.
PYRAMID = 4
WARP = 16
SEARCH = 100
LARGEST_SEARCH = 200e6  # It looks at a coarse level, so larger images cost it no more.


def working_bytes(ensemble: Ensemble, model: str) -> float:
    """Return an estimate of the peak, for the fit and for one moved copy of the images."""
    pixels = moved = 0
    for contents in (file.contents for file in ensemble.files):
        shape, held = contents.geometry.shape, isinstance(contents, Held)
        pixels += contents.count * (prod(shape) if held else OVERVIEW[len(shape)])
        moved += contents.layout.nbytes if held else 0
    each = PYRAMID + (WARP if model == "deformable" else 0)
    return each * pixels + min(SEARCH * pixels, LARGEST_SEARCH) + moved
