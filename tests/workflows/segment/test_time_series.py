import json

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from smmseg.image import Image
from smmseg.segmentation import segment
from smmseg.settings import SegmentSettings
from smmseg.workflows.segment.series import Strip


@pytest.fixture(params=["TYX", "TZYX"])
def truth(request, smmseg, stripes):
    """Write movie.tif, whose last frame lacks a class and its top rows, and return its labels."""
    labels = np.stack([stripes, stripes[:, ::-1], stripes.clip(2)])
    labels[-1, :3] = 0
    labels = np.stack([labels] * 5, axis=1) if "Z" in request.param else labels
    noise = np.random.default_rng(0).normal(0, 5, labels.shape)
    values = np.where(labels, 60 * labels + noise, np.nan).astype("f4")
    for name, array in (("movie.tif", values), ("truth.tif", labels)):
        tifffile.imwrite(name, array, imagej=True, metadata={"axes": request.param, "finterval": 2})
    return labels


def test_frames_share_their_classes_and_stay_a_series(smmseg, truth):
    assert smmseg("segment", "movie.tif", "-k", 3, "--probabilities", "-o", "out").code == 0
    with tifffile.TiffFile("out/movie_labels.tif") as file:
        assert_array_equal(file.asarray(), truth)
        assert (file.series[0].axes[0], file.imagej_metadata["finterval"]) == ("T", 2)
    likeliest = tifffile.imread("out/movie_probabilities.tif").argmax(axis=-3) + 1
    assert_array_equal(likeliest[truth > 0], truth[truth > 0])
    scores = json.loads(smmseg("evaluate", "out/movie_labels.tif", "truth.tif", "--json").out)
    assert scores["mean_dice"] == 1


def test_one_mask_serves_every_frame(smmseg, truth):
    mask = truth[0] != 2
    tifffile.imwrite("mask.tif", np.uint8(mask), photometric="minisblack")
    smmseg("segment", "movie.tif", "-k", 3, "--mask", "mask.tif", "-o", "labels.tif")
    assert_array_equal(tifffile.imread("labels.tif") > 0, mask & (truth > 0))
    assert smmseg("segment", "movie.tif", "--channel", "mask.tif").refused("has 1 frame")


def test_what_a_series_cannot_take_is_refused(smmseg, truth):
    for flag in ("--regions=3", "--bias-field", "--atlas=truth.tif"):
        assert smmseg("segment", "movie.tif", flag).refused("a time series takes no")
    assert smmseg("segment", "movie.tif", "-o", "labels.png").refused("PNG cannot hold")


@pytest.mark.parametrize("method", ["smm-mrf", "scgmm", "acap"])
@pytest.mark.filterwarnings("ignore::smmseg.ConvergenceWarning")
def test_no_frame_sways_its_neighbour(stripes, method):
    settings = SegmentSettings(
        classes=3, method=method, means=(60, 120, 180), max_iterations=3, tolerance=0
    )
    first, second = 60 * stripes + np.random.default_rng(0).normal(0, 20, (2, *stripes.shape))
    strip, mixture = Strip.of(2, settings), segment(first, settings).mixture

    def posteriors(neighbour):
        image = strip.joined([Image.from_array(first), Image.from_array(neighbour)])
        return strip.split(
            segment(image, settings, mixture=mixture, probabilities=True).probabilities
        )[0]

    assert posteriors(second) == pytest.approx(posteriors(second[:, ::-1]), abs=0.01)


@pytest.mark.parametrize("classes", [3, "auto"])
@pytest.mark.parametrize("light", ["vignette", "bleaching"])
def test_a_series_loses_its_shading(smmseg, phantom, light, classes):
    scene = phantom(grid=(90, 110))[1]
    truth = np.stack([np.roll(scene, 17 * frame, (0, 1)) for frame in range(12)])
    t, y, x = np.meshgrid(*(np.linspace(-0.5, 0.5, n) for n in truth.shape), indexing="ij")
    gain = 1 - x**2 - y**2 if light == "vignette" else 1 - 0.25 * t
    values = np.random.default_rng(0).normal(45 + 35.0 * truth, 4) * gain
    tifffile.imwrite("movie.tif", values.astype("f4"), imagej=True, metadata={"axes": "TYX"})
    smmseg("segment", "movie.tif", "-k", classes, "-o", "out")
    smmseg("segment", "movie.tif", "--classes-from", "out/movie_report.json", "-o", "again")
    for folder in ("out", "again"):
        assert np.mean(tifffile.imread(f"{folder}/movie_labels.tif") != truth) < 0.02
