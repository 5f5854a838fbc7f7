"""Images that cannot register are flagged, and spoil nothing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from sample_data import scenes
from smmseg import Image
from smmseg.registration import register
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.registration.quality.misfit import local_misfit
from smmseg.settings import RegisterSettings
from smmseg.transforms import Transform
from tests.fixtures.planted import ensemble, err, render, turn, worst

STILL, SHAPE = Transform.identity(2), (96, 96)
STRANGERS = {
    "unrelated": (render(STILL, SHAPE, seed=5), "matches no other"),
    "noise": (np.random.default_rng(0).random(SHAPE), "matches no other"),
    "flat": (np.full(SHAPE, 3), "blank"),
    "missing": (np.full(SHAPE, np.nan), "blank"),
}


def flags(result):
    return [verdict.ok for verdict in result.verdicts]


@pytest.mark.parametrize("search", [True, False])
@pytest.mark.parametrize("kind", STRANGERS)
def test_a_stranger_is_flagged_and_spoils_nothing(kind, search):
    (first, *others), moves = ensemble()
    stranger, reason = STRANGERS[kind]
    result = register([first, stranger, *others], RegisterSettings(search=search))
    assert flags(result) == [True, False, True, True]
    assert reason in result.verdicts[1].reason
    assert result.verdicts[1].score < 0.3 < result.verdicts[2].score
    assert worst(result, [STILL, None, *moves[1:]], first) < 0.05


@pytest.mark.parametrize("kind", ["unrelated", "flat"])
def test_a_bad_reference_is_blamed_and_the_rest_align(kind):
    images, moves = ensemble()
    result = register([STRANGERS[kind][0], *images])
    assert flags(result) == [False, True, True, True]
    assert ("only with each other" in result.verdicts[0].reason) == (kind == "unrelated")
    assert worst(result, [STILL, *moves], images[0]) < 0.05


def test_of_two_images_the_reference_is_kept_unless_one_is_blank():
    image, unrelated, flat = render(STILL, SHAPE), STRANGERS["unrelated"][0], STRANGERS["flat"][0]
    assert flags(register([image, unrelated], reference=1)) == [False, True]
    assert flags(register([flat, image])) == flags(register([flat, flat])) == [False, False]


def test_a_second_scene_is_not_mistaken_for_the_first():
    images = [render(move, SHAPE, seed=seed) for seed in (0, 5) for move in (STILL, turn(3))]
    result = register(images)
    assert flags(result) == [True, True, False, False]
    assert "did not register either" in result.verdicts[2].reason


def test_too_little_overlap_is_flagged():
    images = [render(move, (160, 160)) for move in (STILL, turn(0, (118, 118)))]
    verdict = register(images, initial=[None, turn(0, (118, 118))]).verdicts[1]
    assert not verdict.ok
    assert "overlaps the others too little" in verdict.reason


def test_too_narrow_a_model_is_flagged():
    move = turn(0, zoom=1.045, centre=(128, 128))
    images = [render(each, (256, 256)) for each in (STILL, move)]
    result = register(images, model="rigid")
    assert err(result.transforms[1], move, images[0]) > 3
    assert not result.ok
    assert "needs a freer model" in result.verdicts[1].reason


def test_misfits_that_add_up_along_a_series_are_flagged():
    moves = [turn(0, zoom=1.008**frame, centre=(100, 100)) for frame in range(10)]
    images = [render(move, (200, 200)) for move in moves]
    result = register(images, model="rigid")
    errs = [err(*pair, images[0]) for pair in zip(result.transforms, moves, strict=True)]
    assert max(errs) > 5
    assert all(ok == (e < 3) for ok, e in zip(flags(result), errs, strict=True) if abs(e - 3) > 0.5)
    assert "freer model" in result.verdicts[-1].reason


def test_a_series_steps_over_bad_frames():
    moves = [turn(0, (-2.2 * frame, 0)) for frame in range(12)]
    images = [render(move, SHAPE) for move in moves]
    for frame, kind in ((4, "noise"), (5, "flat"), (6, "unrelated")):
        images[frame], moves[frame] = STRANGERS[kind][0], None
    result = register(images, RegisterSettings(model="translation"))
    assert flags(result) == [move is not None for move in moves]
    assert worst(result, moves, images[0]) < 0.05


@given(
    st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), min_size=2, max_size=2),
    st.sampled_from([0.0, 0.5, 0.98]),
    st.sampled_from(["scgmm", "nmi"]),
    st.booleans(),
)
def test_scraps_of_noise_are_flagged_without_an_error(shapes, missing, method, search):
    rng = np.random.default_rng(0)
    images = [np.where(rng.random(s) < missing, np.nan, rng.random(s)) for s in shapes]
    assert not register(images, RegisterSettings(method=method, search=search)).verdicts[1].ok


@pytest.fixture(scope="module")
def grainy():
    """Large bands of fine grain, whose local means have next to nothing in common."""
    field = scenes.smooth_noise(np.random.default_rng(0), (900, 900), grain=2)
    return [field, np.cos(2 * field)]


def test_a_large_scene_of_fine_grain_locks_on_by_its_texture(grainy):
    images, moves = scenes.displaced(
        np.random.default_rng(0), grainy, scenes.Motion("rigid", 4, 15), (40, 40)
    )
    result = register(images)
    assert flags(result) == [True, True]
    assert err(result.transforms[1], Transform(moves[1]), Image.from_array(images[0])) < 0.5


def test_a_misfit_of_a_few_pixels_is_seen_in_a_large_image(grainy):
    stretched = ndimage.affine_transform(grainy[0], np.diag([1.02, 1]), mode="mirror")
    assert "freer model" in register([grainy[0], stretched], model="rigid").verdicts[1].reason


def bent(size, shape=(256, 256)):
    """A picture, a bent copy, and the mean distance between them."""
    picture, (y, x) = render(STILL, shape).values[0], np.indices(shape)
    bend = size * np.array([np.sin(x / 25), np.sin(y / 30)])
    copy = ndimage.map_coordinates(picture, bend + np.array([y, x]), order=1, mode="mirror")
    return [picture, copy], np.linalg.norm(bend, axis=0).mean()


@pytest.mark.parametrize("size", [0, 1, 2])
def test_the_misfit_is_the_distance_that_is_left(size):
    images, distance = bent(size)
    verdict = register(images, model="translation").verdicts[1]
    assert verdict.ok
    assert verdict.misfit == pytest.approx(distance, abs=0.4)


def test_the_misfit_is_in_the_references_pixels():
    images, distance = bent(2)
    sized = [Image.from_array(image, spacing=(30, 30)) for image in images]
    assert register(sized).verdicts[1].misfit == pytest.approx(distance, abs=0.4)


@pytest.mark.parametrize("size", [4, 7])
def test_a_bend_is_not_passed_off(size):
    verdict = register(bent(size)[0]).verdicts[1]
    assert not verdict.ok
    assert "`model=deformable`" in verdict.reason


def test_the_misfit_of_a_small_volume_can_reach_the_limit():
    volume, points = render(Transform.identity(3), (48, 48, 48)).values[0], np.indices((48,) * 3)
    copy = ndimage.map_coordinates(
        volume, points + 3 * np.sin(np.roll(points, 1, axis=0) / 8), mode="mirror"
    )
    assert 2.7 < register([volume, copy], model="translation").verdicts[1].misfit < 3.7


def test_a_coarse_thumbnail_does_not_overrule_finer_ones(monkeypatch, grainy):
    readings = iter([3.1, 0.2, 0.1])
    monkeypatch.setattr("smmseg.registration.quality.misfit._distance", lambda _: next(readings))
    pair = [Pyramid(Image.from_array(grainy[0]), np.eye(3))] * 2
    assert not local_misfit(pair, np.eye(3)).large


def test_a_warp_is_judged_by_what_it_leaves():
    result = register([*bent(4, (160, 160))[0], STRANGERS["noise"][0]], model="deformable")
    assert flags(result) == [True, True, False]
    assert (result.model, result.transforms[1].is_matrix) == ("deformable", False)
    assert result.verdicts[1].misfit < 1
