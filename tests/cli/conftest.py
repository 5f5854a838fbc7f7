from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pytest


@pytest.fixture
def stripes():
    """Labels 1, 2 and 3 in bands of columns."""
    return np.tile(np.repeat(np.uint8([1, 2, 3]), [8, 12, 16]), (24, 1))


@pytest.fixture
def save():
    """Write an array in the format that the name asks for, making its folders."""

    def write(name, array, affine=None):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.name.endswith((".nii.gz", ".hdr")):
            kind = nibabel.AnalyzeImage if path.suffix == ".hdr" else nibabel.Nifti1Image
            nibabel.save(kind(array, np.diag([2, 2, 2, 1]) if affine is None else affine), path)
        else:
            PIL.Image.fromarray(array).save(path)
        return path

    return write


@pytest.fixture
def noisy(save, stripes):
    """Write the stripes with noise: a picture, or a volume of 10 slices."""

    def write(name, seed=0, levels=(60, 120, 180)):
        labels = np.dstack([stripes] * 10) if str(name).endswith((".gz", ".hdr")) else stripes
        noise = np.random.default_rng(seed).normal(0, 5, labels.shape)
        return save(name, (np.array(levels)[labels - 1] + noise).astype(np.uint8))

    return write
