"""The real data under `SMMSEG_DATA`, laid out as docs/reproduction.md says."""

import os
from pathlib import Path

import numpy as np

from smmseg import read_image
from smmseg.image import Array

ROOT = Path(os.environ["SMMSEG_DATA"]) if os.environ.get("SMMSEG_DATA") else None


def find(pattern: str) -> list[Path]:
    """Return the files that match, in order; none without the data."""
    return sorted(ROOT.glob(pattern)) if ROOT else []


def photos(name: str) -> list[tuple[Path, Path]]:
    """Return Berkeley photos, such as "train/135069" or "val/*", with their annotations."""
    paths = find(f"bsds500/images/{name}.jpg")
    return [(p, p.parents[2] / "groundTruth" / p.parent.name / f"{p.stem}.mat") for p in paths]


def scans() -> list[tuple[Path, Path]]:
    """Return the IBSR scans with their tissue labels."""
    paths = find("ibsr/IBSR_??/IBSR_??.nii.gz")
    return [(path, path.with_name(f"{path.parent.name}_seg.nii.gz")) for path in paths]


def landsat() -> list[Array]:
    """Return the bands of the Landsat 7 scene."""
    files = find("ensembles/landsat7_*/*.tif")[:1]
    return [band for file in files for band in read_image(file).values.astype(np.float32)]


def grey(pattern: str) -> list[Array]:
    """Return the pictures that match, in grey."""
    return [read_image(path).gray().values[0].astype(np.float32) for path in find(pattern)]
