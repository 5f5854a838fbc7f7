"""Frames that are alike are found, fitted and judged against their mean."""

import numpy as np
import pytest
from scipy import ndimage

from sample_data import scenes
from smmseg.registration import register
from smmseg.registration.series import stacks
from smmseg.transforms.spline import shifted_spline, spline
from tests.fixtures.planted import err, random_move, render, turn, worst

STILL, SHAPE = turn(0), (96, 96)


def jitter(count, size=2, seed=0):
    return [
        STILL,
        *(turn(0, by) for by in np.random.default_rng(seed).normal(0, size, (count - 1, 2))),
    ]


def scatter(result, moves):
    """The mean error of the frames' shifts, apart from what they all share."""
    gaps = np.array(
        [
            found([48, 48]) - move([48, 48])
            for found, move in zip(result.transforms, moves, strict=True)
        ]
    )
    return np.linalg.norm(gaps - gaps.mean(axis=0), axis=1).mean()


def dim(moves, photons):
    rng = np.random.default_rng(0)
    light = [np.exp(render(move, SHAPE, noise=0).values[0] / 2) for move in moves]
    return [rng.poisson(photons * frame) for frame in light]


def flags(result):
    return [verdict.ok for verdict in result.verdicts]


def test_frames_too_dim_for_pairs_register_and_more_do_better():
    moves = jitter(48)
    frames = dim(moves, 0.25)
    assert not register(frames[:2], model="translation").ok
    few, many = register(frames[:12]), register(frames)
    assert many.ok
    assert many.model == "translation"
    assert scatter(many, moves) < min(0.4, scatter(few, moves[:12]))


def test_a_few_dim_frames_fall_back_on_their_mean():
    moves = jitter(7)
    result = register(dim(moves, 0.4), model="translation")
    assert result.ok
    assert scatter(result, moves) < 0.4


def test_scattered_frames_gather_in_one_place():
    moves = jitter(12, size=6)
    frames = [render(move, SHAPE) for move in moves]
    result = register(frames)
    assert result.ok
    assert worst(result, moves, frames[0]) < 0.02


def test_frames_of_noise_do_not_make_a_mean_of_their_own():
    frames = list(np.random.default_rng(0).random((10, 40, 40)))
    assert flags(register(frames, model="translation")) == [True] + [False] * 9


def test_a_bad_first_frame_is_blamed_and_the_rest_align():
    moves = jitter(12)
    frames = [render(STILL, SHAPE, seed=5), *(render(move, SHAPE) for move in moves[1:])]
    result = register(frames, model="translation")
    assert flags(result) == [False] + [True] * 11
    assert err(result.transforms[5], moves[5] @ moves[1].inverse(), frames[0]) < 0.02


def test_a_dim_series_reaches_an_outside_reference_of_another_contrast():
    moves, there = jitter(30), turn(12, (9, -5))
    still = render(there, (110, 90), contrast=1)
    result = register([still, *dim(moves, 0.3)])
    assert result.ok
    errs = [
        err(t, m @ there.inverse(), still)
        for t, m in zip(result.transforms[1:], moves, strict=True)
    ]
    assert np.mean(errs) < 0.5


@pytest.mark.parametrize(("model", "shape"), [("affine", SHAPE), ("rigid", (28, 32, 32))])
def test_a_series_finds_its_model(model, shape):
    moves = [random_move(model, shape, seed, size=0.02 * (seed > 0)) for seed in range(10)]
    frames = [render(move, shape) for move in moves]
    result = register(frames)
    assert (result.ok, result.model) == (True, model)
    assert worst(result, moves, frames[0]) < 0.03


def test_fading_frames_with_holes_register():
    moves, rng = jitter(12), np.random.default_rng(0)
    frames = [0.8**i * (render(move, SHAPE).values[0] + 5) for i, move in enumerate(moves)]
    for frame, (row, column) in zip(frames, rng.integers(0, 70, (12, 2)), strict=True):
        frame[row : row + 20, column : column + 20] = np.nan
    assert scatter(register(frames), moves) < 0.02


def test_bands_that_change_by_degrees_are_not_held_to_one_mean():
    rng = np.random.default_rng(0)
    first, last = scenes.terrain(rng, (130, 130), bands=2)
    bands = [first * np.cos(mix) + last * np.sin(mix) for mix in np.linspace(0, 1.8, 12)]
    images, truths = scenes.displaced(rng, bands, scenes.Motion("translation", 0, 3), (10, 10))
    found = [each.matrix for each in register(images, model="translation").transforms]
    assert np.linalg.norm(np.subtract(found, truths), axis=(1, 2)).mean() < 0.025


def test_a_drifting_grid_does_not_slip_in_a_series():
    moves = [turn(0, (1.7 * frame, 0)) for frame in range(10)]
    y, x = np.indices((128, 128))
    noise = np.random.default_rng(0).normal(0, 0.1, (10, 128, 128))
    result = register([np.cos((x - 1.7 * i) / 2) + np.cos(y / 2) + n for i, n in enumerate(noise)])
    assert result.ok
    assert scatter(result, moves) < 0.05


def test_a_mask_chooses_between_two_motions_of_a_series():
    moves, columns, shape = jitter(10), np.arange(160), (96, 160)
    still = render(STILL, shape).values[0]
    frames = [np.where(columns < 65, render(move, shape).values[0], still) for move in moves]
    assert scatter(register(frames, mask=np.broadcast_to(columns < 55, shape)), moves) < 0.03


@pytest.mark.parametrize("size", [5, 12])
def test_one_bent_frame_is_flagged(size):
    frames = [render(move, (200, 200)).values[0] for move in jitter(10)]
    y, x = np.indices((200, 200))
    bend = [y + size * np.sin(x / 20), x + size * np.sin(y / 25)]
    frames[4] = ndimage.map_coordinates(frames[4], bend, order=1, mode="mirror")
    assert flags(register(frames, model="rigid")) == [frame != 4 for frame in range(10)]


def test_misfits_are_measured_from_the_reference_and_not_the_mean():
    moves = [turn(0, zoom=1.002**frame, centre=(80, 80)) for frame in range(12)]
    frames = [render(move, (160, 160), noise=0.5) for move in moves]
    verdicts = register(frames, model="translation").verdicts
    assert verdicts[0].misfit == 0
    assert verdicts[-1].misfit == pytest.approx(err(STILL, moves[-1], frames[0]), abs=0.3)


def test_a_series_too_long_to_hold_goes_in_parts(monkeypatch):
    moves, sizes, build = jitter(20), [], stacks.Frames
    monkeypatch.setattr(stacks, "STACK_VALUES", 10 * 96 * 96)
    monkeypatch.setattr(stacks, "Frames", lambda *a: sizes.append(len(a[0])) or build(*a))
    assert scatter(register([render(move, SHAPE) for move in moves]), moves) < 0.02
    assert max(sizes) == 10


@pytest.mark.parametrize("shift", [(0, 0, 0), (1.3, -2.6, 0.5), (-4.2, 3, 7.9), (0, 30, 0)])
def test_the_shifted_spline_is_the_spline(shift):
    values = np.random.default_rng(0).integers(0, 99, (9, 10, 11), np.uint8)
    box, found = shifted_spline(values, np.array(shift, float), (8, 12, 11), offset=5, gain=2)
    indices = np.indices((8, 12, 11)) + np.reshape(shift, (3, 1, 1, 1))
    inside = ((indices >= 1) & (indices < np.reshape([7, 8, 9], (3, 1, 1, 1)))).all(axis=0)
    assert inside[box].all()
    np.testing.assert_allclose(
        found.ravel(), 2 * (spline(values, indices[:, inside])[0] - 5), atol=1e-3
    )
