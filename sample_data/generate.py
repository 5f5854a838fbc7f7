"""Write the samples and their ground truth: `python -m sample_data.generate [FOLDER]`."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sample_data import scenes
from smmseg import Image, write_image, write_labels
from smmseg.image import Array


def write_truth(path: Path, names: Sequence[str], matrices: Sequence[Array]) -> None:
    """Write true transforms in the form that `smmseg evaluate` reads."""
    pairs = zip(names, matrices, strict=True)
    lines = [
        json.dumps({"path": name, "matrix": matrix.round(9).tolist()}) for name, matrix in pairs
    ]
    path.write_text('{"images": [\n  ' + ",\n  ".join(lines) + "\n]}\n")


def generate(folder: Path) -> None:
    """Write every sample into a folder."""
    rng = np.random.default_rng(1)
    (folder / "bands").mkdir(parents=True, exist_ok=True)
    world = np.diag([2.5, 2.5, 2.5, 1])
    world[:3, 3] = -74, -89, -69
    for name, suffix, (values, truth), options in (
        ("shapes", ".png", scenes.shapes(rng), {}),
        ("colours", ".png", scenes.colours(rng), {"channel_axis": -1, "colour": True}),
        ("head", ".nii.gz", scenes.head(rng), {"world": world}),
    ):
        image = Image.from_array(values, **options)
        write_image(folder / f"{name}{suffix}", image)
        write_labels(folder / f"{name}_truth{suffix}", truth, image.geometry)

    aligned = scenes.terrain(rng, (240, 240), bands=3)
    bands, matrices = scenes.displaced(rng, aligned, scenes.SATELLITE, margin=(24, 24))
    names = ["a.tif", "b.tif", "c.tif"]
    for name, band in zip(names, bands, strict=True):
        write_image(folder / "bands" / name, Image.from_array(scenes.to_bytes(rng, band, noise=3)))
    write_truth(folder / "bands" / "truth.json", names, matrices)


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
