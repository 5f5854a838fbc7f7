"""The frame of each registration peer: `SCRIPT OUTPUT MODEL REFERENCE IMAGE...`."""

import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

PointMap = Callable[[list[float]], Sequence[float]]


def main(read: Callable[[str], Any], register: Callable[[Any, Any, str], PointMap]) -> None:
    """Register each image to the first, and write the matrices as smmseg would."""
    output, model, *paths = sys.argv[1:]
    axes = 3 if ".nii" in paths[0] else 2
    signs = np.diag([-1, -1, 1, 1]) if axes == 3 else np.eye(3)  # ITK's world is LPS, not RAS.
    reference, matrices = read(paths[0]), [np.eye(axes + 1)]
    for path in paths[1:]:
        move = register(reference, read(path), model)
        origin, *ends = (np.array(move(p)) for p in np.eye(axes + 1, axes, -1).tolist())
        matrix = np.eye(axes + 1)
        matrix[:-1] = np.transpose([*(ends - origin), origin])
        matrices.append(signs @ matrix @ signs)
    images = [{"path": p, "matrix": m.tolist()} for p, m in zip(paths, matrices, strict=True)]
    with open(output, "w") as file:  # noqa: PTH123
        json.dump({"images": images}, file)
