import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Picture
from PIL import ImageDraw

from smmseg import Image, ResultWarning, SegmentSettings, SmmsegError, load_config, segment
from smmseg.parallel import thread_limit
from smmseg.segmentation.api import working_bytes
from smmseg.segmentation.label import labeller

THREE = SegmentSettings(classes=3)
METHODS = SegmentSettings.declared()["method"].choices


def wrong(result, truth):
    return np.mean(result.labels != truth)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("grid", [(96, 80), (30, 32, 28)])
def test_every_method_finds_planted_classes(phantom, method, grid):
    image, truth = phantom(grid=grid, noise=8, grain=9)
    result = segment(image, SegmentSettings(classes=3, method=method), probabilities=True)
    assert wrong(result, truth) < 0.1
    np.testing.assert_allclose([c.mean[0] for c in result.classes], [50, 100, 150], atol=8)
    np.testing.assert_array_equal(result.probabilities.argmax(axis=0) + 1, result.labels)


def test_the_default_keeps_thin_structures_that_the_literal_settings_erase(phantom):
    image, truth = phantom(4, grain=3)
    literal = load_config("paper").segment.updated({"classes": 4})
    assert wrong(segment(image, SegmentSettings(classes=4)), truth) < 0.01
    assert wrong(segment(image, literal), truth) > 0.05


def test_impulses_take_no_class(phantom):
    image, truth = phantom(grain=10)
    rng = np.random.default_rng(1)
    image = np.where(rng.random(image.shape) < 0.1, rng.choice([0, 255], image.shape), image)
    assert wrong(segment(image, THREE), truth) < 0.015


def test_a_small_distinct_object_gets_its_class():
    rng = np.random.default_rng(0)
    image = np.linspace(70, 85, 200)[:, None] + rng.normal(0, 2, (200, 200))
    image[140:] -= 55
    image[40:52, 40:52] = 250
    assert segment(image, THREE).classes[2].pixels == pytest.approx(144, abs=8)


def test_lines_one_pixel_wide_are_a_class():
    truth = np.ones((120, 120), int)
    truth[::15] = 2
    image = 100 * truth + np.random.default_rng(0).normal(0, 8, truth.shape)
    assert wrong(segment(image, SegmentSettings(classes=2)), truth) < 0.001


@given(st.floats(-9, 9), st.floats(-1e5, 1e5))
def test_labels_do_not_depend_on_gain_or_offset(phantom, exponent, offset):
    image, _ = phantom(grid=(48, 40), noise=20)
    changed = segment((image + offset) * 10**exponent, THREE)
    assert np.mean(changed.labels != segment(image, THREE).labels) < 0.003  # Ties round either way.


@pytest.mark.parametrize(
    ("grid", "spacing"), [((150, 130), (1, 1)), ((600, 420), (1, 1)), ((50, 40, 46), (1, 1.2, 2))]
)
def test_labels_do_not_depend_on_transposition(phantom, grid, spacing):
    image, _ = phantom(grid=grid, noise=20)
    straight = segment(Image.from_array(image, spacing=spacing), THREE)
    turned = segment(Image.from_array(image.T.copy(), spacing=spacing[::-1]), THREE)
    np.testing.assert_array_equal(turned.labels.T, straight.labels)
    fortran = segment(Image.from_array(np.asfortranarray(image), spacing=spacing), THREE)
    np.testing.assert_array_equal(fortran.labels, straight.labels)


def test_results_do_not_depend_on_the_number_of_threads(phantom):
    image, truth = phantom(grid=(700, 600))
    results = []
    for threads in (1, 3):
        with thread_limit(threads):
            results.append(segment(image, THREE, probabilities=True))
    np.testing.assert_array_equal(results[0].probabilities, results[1].probabilities)
    assert wrong(results[0], truth) < 0.005


def test_what_lies_outside_the_mask_has_no_say(phantom):
    image, _ = phantom()
    mask = np.hypot(*np.indices(image.shape) - 40) < 30
    expected = segment(image, THREE, mask=mask).labels
    np.testing.assert_array_equal(expected > 0, mask)
    np.testing.assert_array_equal(segment(np.where(mask, image, np.nan), THREE).labels, expected)
    spoilt = np.where(mask, image, -3e38).astype(np.float32)
    np.testing.assert_array_equal(segment(spoilt, THREE, mask=mask).labels, expected)


def test_classes_that_differ_only_in_hue_are_told_apart(phantom):
    _, truth = phantom()
    colours = np.array([[0, 0, 0], [150, 60, 60], [60, 155, 60], [60, 60, 160]])
    picture = colours[truth] + np.random.default_rng(0).normal(0, 15, (*truth.shape, 3))
    assert (
        wrong(segment(Image.from_array(picture, channel_axis=-1, colour=True), THREE), truth)
        < 0.005
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["flat", "saturated", "drawing", "hot pixel", "equal channels"])
@pytest.mark.filterwarnings("ignore::smmseg.ConvergenceWarning", "ignore::smmseg.ResultWarning")
def test_degenerate_classes_give_finite_results(phantom, method, kind):
    image, truth = phantom(noise=5, grain=10)
    hot = image.copy()
    hot[5, 5] = 1e30
    image = {
        "flat": np.where(truth == 1, 0, image),
        "saturated": np.where(truth == 3, 255, image),
        "drawing": truth,
        "hot pixel": hot,
        "equal channels": Image.from_array([image, image], channel_axis=0),
    }[kind]
    result = segment(image, SegmentSettings(classes=3, method=method), probabilities=True)
    assert np.isfinite(result.probabilities).all()
    assert np.isfinite(result.convergence.objective)
    if kind != "hot pixel" or method == "smm-mrf":  # Textbook methods give it a class.
        assert wrong(result, truth) < 0.12


@pytest.mark.parametrize("noise", [0, 3])
def test_a_line_drawing_keeps_its_text(noise):
    page = Picture.new("L", (300, 200), 240)
    draw = ImageDraw.Draw(page)
    draw.fontmode = "1"
    draw.text((10, 10), "Thin strokes, 0123456789", fill=0)
    draw.rectangle((50, 50, 100, 100), fill=120)
    draw.line((0, 199, 299, 100), fill=120)
    image = page + np.random.default_rng(0).normal(0, noise, (200, 300))
    assert np.sum(segment(image, THREE).labels != np.asarray(page) // 120 + 1) < 10


def test_a_value_that_the_sample_misses_still_counts():
    image = np.zeros((900, 900), np.uint8)
    image[401:404, 502:505] = 9
    np.testing.assert_array_equal(segment(image).labels == 2, image == 9)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.ones((9, 9)), {}, "constant"),
        (np.eye(9), {}, "only 2 distinct"),
        (np.full((9, 9), np.nan), {}, "no valid pixels"),
        (np.eye(9), {"mask": np.zeros((9, 9))}, "mask is empty"),
        (np.eye(9), {"mask": np.ones((8, 9))}, r"shape \(8, 9\)"),
        (np.eye(9), {"priors": np.ones((2, 9, 9))}, "the priors give 2"),
        (np.eye(9), {"priors": np.ones((3, 9))}, "one map of shape"),
        (np.zeros((9, 9, 3)), {}, "colour picture or a volume"),
        (np.zeros(9), {}, "2-D or 3-D"),
    ],
)
def test_unusable_input_is_refused(image, options, message):
    with pytest.raises(SmmsegError, match=message):
        segment(image, THREE, **options)


def test_auto_finds_the_number_of_classes(phantom):
    cases = [(k, noise) for k in range(2, 7) for noise in (10, 22)]
    results = [segment(phantom(k, (128, 128), noise, seed=k)[0]) for k, noise in cases]
    assert [result.settings.classes for result in results] == [k for k, _ in cases]
    assert "K = 2" in results[0].notes[0]


@pytest.mark.filterwarnings("ignore::smmseg.ConvergenceWarning")
def test_given_means_choose_among_local_optima(phantom):
    image, truth = phantom(noise=5)
    for means, lone in (((50, 125), 1), ((75, 150), 3)):
        labels = segment(image, SegmentSettings(means=means, max_iterations=2)).labels
        assert np.mean((labels == min(lone, 2)) == (truth == lone)) > 0.98


def test_settings_used_are_reported(phantom):
    image, _ = phantom()
    assert segment(image, THREE).settings.beta == 5
    assert segment(image, THREE.updated({"beta": 12})).settings.beta == 12
    assert segment(image, THREE.updated({"beta": 12, "method": "gmm"})).settings.beta is None


@pytest.mark.parametrize("seed", range(3))
def test_an_object_is_found_when_the_mean_lies_between_two_classes(seed):
    truth = np.repeat([1, 2], 256) * np.ones((512, 1), int)
    truth[100:140, 300:340] = 3
    assert wrong(segment(np.random.default_rng(seed).normal(50 * truth, 8)), truth) < 0.001


@pytest.mark.parametrize("seed", range(3))
def test_a_few_spots_in_a_large_image_are_a_class(seed):
    rng, truth = np.random.default_rng(seed), np.ones((1500, 1500), int)
    row, column = rng.integers(0, 1400, 2)
    truth[row : row + 8, column : column + 8] = 2
    image = rng.normal(100 * truth, 5)
    image[7, 9] = 60_000
    assert np.sum(segment(image, SegmentSettings(classes=2)).labels != truth) <= 1


def test_auto_finds_a_small_class_in_a_volume():
    truth = np.repeat([1, 2], 40) * np.ones((80, 80, 1), int)
    truth[10:30, 45:65, 50:70] = 3
    assert wrong(segment(np.random.default_rng(0).normal(60 * truth, 10)), truth) < 0.001


def test_fibres_one_voxel_wide_are_a_class():
    truth = np.ones((40, 40, 40), int)
    truth[::8, ::8] = 2
    image = np.random.default_rng(0).normal(100 * truth, 5)
    assert wrong(segment(image, SegmentSettings(classes=2)), truth) < 0.001


def test_a_few_photons_a_pixel_are_enough(phantom):
    _, truth = phantom(2, (200, 200), grain=10)
    counts = np.random.default_rng(0).poisson(np.where(truth == 2, 1.5, 0.3)).astype("u2")
    assert wrong(segment(counts, SegmentSettings(classes=2)), truth) < 0.06


@pytest.mark.parametrize("method", ["smm-mrf", "gmm", "acap"])
@pytest.mark.parametrize("grid", [(400, 300), (5, 150, 160)])
def test_blocks_leave_no_seams(phantom, monkeypatch, method, grid):
    image, _ = phantom(grid=grid, noise=18)
    settings, mask = SegmentSettings(classes=3, method=method), np.indices(grid)[-1] > 70
    settings = settings.updated({"sample_size": 20_000})
    whole = segment(image, settings, mask=mask)
    monkeypatch.setattr(labeller, "BLOCK_VALUES", 15_000)
    cut = segment(image, settings, mask=mask, probabilities=True)
    assert np.mean(cut.labels != whole.labels) < 0.002
    np.testing.assert_allclose(cut.probabilities.sum(axis=0), mask, atol=1e-5)


def test_an_empty_class_is_a_problem(phantom):
    with pytest.warns(ResultWarning, match="no pixel went to class"):
        assert segment(phantom()[0], means=(50, 125, 9000), method="gmm").problems


def test_a_cosmic_ray_takes_no_class(phantom):
    image, truth = phantom(2, (400, 400))
    image[200, 100:108] = 60_000
    assert wrong(segment(image, SegmentSettings(classes=2)), truth) < 0.005


def test_the_papers_labels_are_those_that_its_fit_ended_on(phantom):
    result = segment(
        phantom(noise=25)[0], load_config("paper").segment, classes=3, probabilities=True
    )
    afresh = segment(phantom(noise=25)[0], result.settings, mixture=result.mixture)
    assert result.convergence.log_likelihoods == result.mixture.log_likelihoods
    assert 0 < np.mean(afresh.labels != result.labels) < 0.1


@pytest.mark.parametrize(
    ("grid", "channels", "options"),
    [((900, 900), 1, {}), ((900, 900), 1, {"fractions": True}), ((110, 110), 200, {})],
)
def test_the_memory_estimate_is_about_right(phantom, grid, channels, options):
    image = np.repeat(phantom(grid=grid)[0].astype("f4")[None], channels, axis=0)
    tracemalloc.start()
    result = segment(image, THREE, channel_axis=0, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    estimate = working_bytes(result.settings, image[0].size, channels, len(options))
    assert 0.8 * peak < estimate < 2.5 * peak
