"""Overviews, windows and blocks, on small images that are declared to be large."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose

from smmseg.io import Source, read_image
from smmseg.io.records.transforms import Entry, Grid, TransformFile, write_transforms
from smmseg.workflows.apply import contents, moving
from smmseg.workflows.register.fit import refining
from tests.fixtures.ensembles import Scene

SCENE = Scene((600, 700), np.eye(3)[[1, 0, 2]])
MOTION = SCENE.motion(1.5, 6.3, -4.6)


@pytest.fixture
def shrink(smmseg, monkeypatch):
    """Write a pair, and return a function that makes it large and yields the sizes of all reads."""
    tifffile.imwrite("a.tif", SCENE.view(), tile=(64, 64))
    tifffile.imwrite("b.tif", SCENE.view(MOTION), tile=(64, 64))

    def declare():
        sizes, read = [], Source.read
        monkeypatch.setitem(contents.LARGE, 2, 10**5)
        monkeypatch.setitem(contents.OVERVIEW, 2, 10**4)
        monkeypatch.setitem(refining.WINDOWS, 2, (3, 96))
        monkeypatch.setattr(moving, "BLOCK", 2**18)

        def counted(*arguments):
            image = read(*arguments)
            sizes.append(image.values.size)
            return image

        monkeypatch.setattr(Source, "read", counted)
        return sizes

    return declare


def test_windows_give_the_precision_that_overviews_lack(smmseg, shrink, stored):
    shrink()
    assert smmseg("register", "a.tif", "b.tif", "--crop").code == 0
    corners = np.array([[0, 700, 0, 700], [0, 0, 600, 600], [1, 1, 1, 1]])
    assert_allclose(stored()["images"][1]["matrix"] @ corners, MOTION @ corners, atol=0.04)
    assert stored()["images"][1]["misfit"] < 0.05
    fixed, moved = (read_image(f"smmseg-out/{name}_registered.tif") for name in "ab")
    assert moved.valid is None
    assert np.abs(moved.values - fixed.values).mean() < 0.7


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
def test_blocks_give_what_memory_does_and_read_only_windows(smmseg, shrink, interpolation):
    matrices = {"a.tif": np.eye(3), "b.tif": MOTION}
    images = [Entry(path=name, matrix=each.tolist(), grid=0) for name, each in matrices.items()]
    write_transforms(
        "transforms.json", TransformFile(images=images, grids=[Grid(SCENE.shape, (1, 1))])
    )
    command = "apply", "transforms.json", "b.tif", "--interpolation", interpolation, "-o"
    smmseg(*command, "whole.tif")
    sizes = shrink()
    smmseg(*command, "blocks.tif")
    assert 0 < max(sizes) < 0.8 * 600 * 700
    same = np.isclose(*tifffile.imread(["blocks.tif", "whole.tif"]), atol=1e-3, equal_nan=True)
    assert np.count_nonzero(~same) <= (9 if interpolation == "cubic" else 0)  # A block's extremes.
