"""scikit-image's phase correlation against the mean frame, twice: `SCRIPT OUTPUT MOVIE`."""

import json
import sys
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage
from skimage.registration import phase_cross_correlation


def shifts_onto(template: np.ndarray) -> np.ndarray:
    options = {"upsample_factor": 20, "normalization": None}
    return np.array([phase_cross_correlation(template, frame, **options)[0] for frame in frames])


output, movie = sys.argv[1:]
frames = tifffile.imread(movie).astype("f4")
pairs = zip(frames, shifts_onto(frames.mean(axis=0)), strict=True)
shifts = shifts_onto(np.mean([ndimage.shift(*pair, order=1, mode="nearest") for pair in pairs], 0))
matrices = [[[1, 0, x], [0, 1, y], [0, 0, 1]] for y, x in (shifts[0] - shifts).tolist()]
Path(output).write_text(json.dumps({"images": [{"matrix": matrix} for matrix in matrices]}))
