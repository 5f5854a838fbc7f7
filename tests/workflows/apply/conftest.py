import json
from pathlib import Path

import numpy as np
import pytest
import tifffile


@pytest.fixture
def planted(smmseg):
    """Write a transforms.json in which b.tif has a matrix, between two grids of 60 x 80."""

    def write(matrix, path="t.json", names=("a.tif", "b.tif")):
        matrices = np.eye(3), np.asarray(matrix, float)
        images = [
            {"path": name, "matrix": each.tolist(), "grid": 0}
            for name, each in zip(names, matrices, strict=True)
        ]
        grids = [{"shape": [60, 80], "spacing": [1, 1]}]
        Path(path).write_text(json.dumps({"images": images, "grids": grids}))
        return path

    return write


@pytest.fixture
def move(smmseg, planted):
    """Move a file, or an array saved as one, 8.4 pixels left and 6.3 up. Return the new file."""
    planted([[1, 0, 8.4], [0, 1, 6.3], [0, 0, 1]])

    def run(source, *options, output="moved.tif"):
        if isinstance(source, np.ndarray):
            tifffile.imwrite("source.tif", source)
            source = "source.tif"
        done = smmseg("apply", "t.json", source, "--as", "b.tif", *options, "-o", output)
        assert done.code == 0, done.err
        return output

    return run
