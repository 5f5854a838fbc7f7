"""OpenCV's ECC on gradient magnitudes, over a pyramid of three levels."""

from contextlib import suppress

import cv2
import numpy as np
from pairwise import PointMap, main

STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-5)


def read(path: str) -> list[np.ndarray]:
    levels = [cv2.imread(path, cv2.IMREAD_UNCHANGED).astype("f4")]
    while len(levels) < 3:
        levels.insert(0, cv2.pyrDown(levels[0]))
    return [np.hypot(cv2.Sobel(level, -1, 1, 0), cv2.Sobel(level, -1, 0, 1)) for level in levels]


def register(fixed: list[np.ndarray], moving: list[np.ndarray], model: str) -> PointMap:
    motion = cv2.MOTION_AFFINE if model == "affine" else cv2.MOTION_EUCLIDEAN
    matrix = np.eye(2, 3, dtype="f4")
    for pair in zip(fixed, moving, strict=True):
        matrix[:, 2] *= 2
        with suppress(cv2.error):  # It raises when it does not converge.
            matrix = cv2.findTransformECC(*pair, matrix.copy(), motion, STOP)[1]
    return lambda point: matrix @ [*point, 1]


main(read, register)
