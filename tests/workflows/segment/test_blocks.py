"""An image that is too large to hold gets the labels of a run in memory."""

import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from scipy import ndimage

from smmseg import read_image, segment
from smmseg.io import Source
from smmseg.segmentation.label import labeller
from smmseg.segmentation.prepare import excerpt


@pytest.fixture
def scene(smmseg, phantom, monkeypatch):
    """Write a shaded scene with a hole of nodata, which counts as large, and return its truth."""
    monkeypatch.setattr(excerpt, "LARGE_PIXELS", 100_000)
    monkeypatch.setattr(excerpt, "EXCERPT_VALUES", 120_000)
    monkeypatch.setattr(labeller, "BLOCK_VALUES", 500_000)
    truth = phantom(2, (1100, 700), grain=12)[1]
    light = ndimage.gaussian_filter(60.0 * truth, 1) * np.linspace(0.7, 1.3, 700)
    values = np.random.default_rng(0).normal(light, 5).astype("u1")
    values[500:, :530] = truth[500:, :530] = 0
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
    with rasterio.open(
        "scene.tif", "w", "GTiff", 700, 1100, 1, dtype="uint8", nodata=0, tiled=True, **place
    ) as file:
        file.write(values, 1)
    return truth


def test_blocks_give_the_labels_of_a_run_in_memory(smmseg, scene, monkeypatch):
    expected = segment(read_image("scene.tif"), classes=2, fractions=True)
    read, sizes = Source.read, []
    monkeypatch.setattr(Source, "boxes", lambda self, boxes=Source.boxes: boxes(self, 70_000))
    monkeypatch.setattr(
        Source,
        "read",
        lambda self, box: sizes.append(read(self, box).values.size) or read(self, box),
    )
    assert smmseg("segment", "scene.tif", "-k", 2, "--fractions", "--bias-field").code == 0
    assert max(sizes) < 0.6 * scene.size
    with rasterio.open("smmseg-out/scene_labels.tif") as file:
        assert (file.crs.to_epsg(), file.nodata) == (32633, 0)
        np.testing.assert_array_equal(file.read(1), expected.labels)
    with rasterio.open("smmseg-out/scene_fractions.tif") as file:
        np.testing.assert_array_equal(file.read(), expected.fractions)
    assert np.mean(expected.labels != scene) < 0.01
    report = json.loads(Path("smmseg-out/scene_report.json").read_text())
    assert [each["pixels"] for each in report["classes"]] == [c.pixels for c in expected.classes]
    assert (
        "Kept"
        in smmseg("segment", "scene.tif", "-k", 2, "--fractions", "--bias-field", "--resume").out
    )


def test_a_mask_is_read_in_blocks_too(smmseg, scene):
    mask = np.indices(scene.shape)[1] > 200
    tifffile.imwrite("mask.tif", mask.astype("u1"), tile=(128, 128))
    assert smmseg("segment", "scene.tif", "-k", 2, "--mask", "mask.tif", "-o", "a.tif").code == 0
    expected = segment(read_image("scene.tif"), classes=2, mask=mask).labels
    np.testing.assert_array_equal(tifffile.imread("a.tif"), expected)


@pytest.mark.parametrize("shape", ["strip", "corner", "nonzero"])
def test_a_mask_between_the_bands_is_segmented(smmseg, scene, shape):
    image = read_image("scene.tif")
    rows, columns = (at[31] + 2 for at in excerpt.Excerpt.of(image.geometry, 1).lines)
    mask = np.zeros(scene.shape, "u1")
    mask[rows : rows + 40] = 1
    mask[:, columns : columns + 30] |= shape == "corner"
    mask[scene == 0] = 0
    tifffile.imwrite("mask.tif", mask, tile=(128, 128))
    tifffile.imwrite("cut.tif", image.values[0] * mask, tile=(128, 128))
    name, given = ("cut.tif", "nonzero") if shape == "nonzero" else ("scene.tif", "mask.tif")
    assert smmseg("segment", name, "-k", 2, "--mask", given, "-o", "a.tif").code == 0
    for labels in tifffile.imread("a.tif"), segment(image, classes=2, mask=mask).labels:
        assert np.sum(labels != scene * mask) < 0.02 * mask.sum()


def test_an_empty_mask_is_refused(smmseg, scene):
    tifffile.imwrite("mask.tif", np.zeros(scene.shape, "u1"), tile=(128, 128))
    assert smmseg("segment", "scene.tif", "--mask", "mask.tif").refused("mask is empty")
