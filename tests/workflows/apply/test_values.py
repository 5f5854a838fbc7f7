"""`apply` may choose how to interpolate, and never the type or the numbers."""

import json
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from smmseg.io import read_image
from smmseg.metrics.labels import looks_like_labels

pytestmark = pytest.mark.filterwarnings("ignore:Dataset has no geotransform")

COVERED, ORIGIN = np.s_[:54, :72], np.s_[6:, 8:]
ROWS, COLUMNS = np.mgrid[:60, :80]
SMOOTH = ndimage.gaussian_filter(np.random.default_rng(0).random((60, 80)), 2).astype("f4")


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
@pytest.mark.parametrize("shuffled", [True, False])
def test_hundreds_of_labels_keep_their_numbers_and_type(move, dtype, shuffled):
    numbers = np.random.default_rng(0).permutation(600) * 50 if shuffled else np.arange(600)
    cells = numbers[ROWS // 3 * 27 + COLUMNS // 3].astype(dtype)
    moved = tifffile.imread(move(cells))
    assert moved.dtype == dtype
    assert_array_equal(moved[COVERED], cells[ORIGIN])
    assert not moved[55:].any()


def test_thin_lines_and_single_seeds_are_labels_too():
    assert looks_like_labels(np.where((ROWS + COLUMNS) % 4, 0, ROWS + COLUMNS), 2)
    assert looks_like_labels(np.where(ROWS % 5 + COLUMNS % 5, 0, ROWS * 80 + COLUMNS), 2)
    assert not looks_like_labels(SMOOTH[None], 3)


def test_labels_take_a_narrower_type_only_for_a_format_that_lacks_theirs(move):
    cells = (COLUMNS // 11 * 100).astype("f4")
    assert_array_equal(
        np.array(PIL.Image.open(move(cells, output="m.png")))[COVERED], cells[ORIGIN]
    )


def test_a_result_that_will_not_fit_in_memory_is_refused(smmseg, planted, monkeypatch):
    monkeypatch.setattr("smmseg.io.limits.free_memory", lambda: 10**9)
    record = json.loads(Path(planted(np.eye(3))).read_text())
    record["grids"].append({"shape": [5000, 5000], "spacing": [1, 1]})
    record["images"][0]["grid"] = 1
    Path("t.json").write_text(json.dumps(record))
    tifffile.imwrite("b.tif", shape=(20, 60, 80), dtype="u1", metadata={"axes": "TYX"})
    assert smmseg("apply", "t.json", "b.tif", "--no-labels").refused("the moved pixels need")


def test_small_floats_are_interpolated_and_stay_floats(move):
    values = np.where(ROWS < 10, -1, 0.003 * SMOOTH).astype("f4")
    expected = ndimage.shift(values, (-6.3, -8.4), order=1)
    assert_allclose(tifffile.imread(move(values))[:50, :70], expected[:50, :70], atol=1e-6)


def test_a_colour_drawing_keeps_its_colours(move):
    colours = np.uint8([[0, 0, 0], [255, 0, 0], [10, 200, 30]])[COLUMNS // 9 % 3]
    PIL.Image.fromarray(colours).save("drawing.png")
    for options in ([], ["--labels"]):
        moved = np.array(PIL.Image.open(move("drawing.png", *options, output="moved.png")))
        assert_array_equal(moved[COVERED], colours[ORIGIN])


@pytest.mark.parametrize("options", [[], ["--interpolation", "nearest"]])
def test_a_palette_keeps_its_indices_and_colours_however_speckled(move, options):
    rng = np.random.default_rng(0)
    picture = PIL.Image.fromarray(rng.integers(40, size=(60, 80), dtype="u1"))
    picture.putpalette(rng.integers(256, size=120).tolist())
    picture.save("drawing.png")
    moved = PIL.Image.open(move("drawing.png", *options, output="moved.png"))
    assert_array_equal(np.array(moved)[COVERED], np.array(picture)[ORIGIN])
    assert moved.getpalette()[:120] == picture.getpalette()[:120]


@pytest.mark.parametrize("nodata", [255, None])
def test_class_zero_stays_data_on_a_map_and_outside_is_missing(smmseg, plane, on_map, nodata):
    on_map("a.tif", plane.view())
    on_map("b.tif", plane.view(plane.motion(0, 8.2, 6.2)))
    on_map("clouds.tif", clouds := (plane.view() > 120).astype("u1"), nodata=nodata)
    smmseg("register", "a.tif", "b.tif", "--transforms-only", "--model", "translation")
    smmseg("apply", "smmseg-out/transforms.json", "clouds.tif", "--as", "b.tif", "-o", "moved.tif")
    with rasterio.open("moved.tif") as file:
        moved = file.read(1, masked=True)
        assert file.nodata == nodata
    assert moved.count() == clouds[ORIGIN].size
    assert_array_equal(moved[:-6, :-8], clouds[ORIGIN])


def test_a_gap_in_one_band_costs_the_others_nothing(move):
    bands = np.array([SMOOTH, np.where(ROWS < 30, np.nan, SMOOTH)])
    tifffile.imwrite("bands.tif", bands, planarconfig="separate", photometric="minisblack")
    first, second = tifffile.imread(move("bands.tif"))
    assert np.isfinite(first[COVERED]).all()
    assert np.isnan(second[:24]).all()
    assert_allclose(second[25:50, :70], first[25:50, :70], rtol=1e-5)


def test_every_time_of_a_series_follows_one_transform(move):
    tifffile.imwrite(
        "movie.tif", np.array([SMOOTH, 2 * SMOOTH]), imagej=True, metadata={"axes": "TYX"}
    )
    first, second = tifffile.imread(move("movie.tif"))
    assert_allclose(first, tifffile.imread(move(SMOOTH)))
    assert_allclose(second, 2 * first)


@pytest.mark.parametrize(("name", "order"), [("nearest", 0), ("linear", 1), ("cubic", 3)])
def test_the_interpolation_and_the_fill_can_be_chosen(move, name, order):
    moved = tifffile.imread(move(SMOOTH, "--interpolation", name, "--fill", -5))
    expected = ndimage.shift(SMOOTH, (-6.3, -8.4), order=order, mode="reflect")
    assert_allclose(moved[COVERED], expected[COVERED].clip(SMOOTH.min(), SMOOTH.max()), atol=1e-5)
    assert (moved[54:] == -5).all()
    assert read_image("moved.tif").valid is None


def test_a_fill_that_the_type_cannot_hold_is_refused(smmseg, move):
    tifffile.imwrite("bytes.tif", ROWS.astype("u1"))
    run = smmseg("apply", "t.json", "bytes.tif", "--as", "b.tif", "--fill", -1)
    assert run.refused("uint8 pixels cannot hold the fill value -1")


def test_flat_patches_of_a_picture_do_not_make_it_a_label_map(smmseg, move):
    gradient = (ROWS + COLUMNS) // 4  # Three of four neighbours are equal.
    on_white = np.where(COLUMNS < 60, 255, 400 * SMOOTH - 100).astype("u1")
    assert not looks_like_labels(gradient, 2)
    assert not looks_like_labels(on_white, 2)
    PIL.Image.fromarray((ROWS // 8 * 8 + COLUMNS // 8 * 16).astype("u1")).save("blocks.jpg")
    assert looks_like_labels(read_image("blocks.jpg").values, 2)
    assert smmseg("apply", "t.json", "blocks.jpg", "--as", "b.tif").err == ""


@pytest.mark.parametrize("lowest", [0, 130])
def test_a_band_of_few_levels_gains_no_zeros_as_data(move, lowest):
    thermal = np.rint(lowest + 15 * (SMOOTH - SMOOTH.min()) / np.ptp(SMOOTH)).astype("u1")
    moved = read_image(move(thermal))
    assert moved.valid.sum() == thermal[ORIGIN].size
    assert_array_equal(moved.values[0][COVERED], thermal[ORIGIN])
    assert read_image(move(thermal, "--labels")).valid is None


@pytest.mark.parametrize("count", [4, 14])
def test_a_few_labels_with_a_background_have_it_outside_too(move, count):
    cells = np.random.default_rng(0).integers(count, size=(12, 16)).astype("f4")
    assert not tifffile.imread(move(cells[ROWS // 5, COLUMNS // 5]))[55:].any()
