"""Overlays, wild values, and scenes that are sparse, round or thin."""

import numpy as np
import pytest
from scipy import ndimage

from smmseg import Image
from smmseg.registration import register
from smmseg.registration.preprocess.borders import overlays
from smmseg.settings import RegisterSettings
from smmseg.transforms import Transform
from smmseg.transforms.matrices import affine
from tests.fixtures.planted import ensemble, err, render, turn, worst

SHAPE = (96, 96)
ROWS, COLUMNS = np.indices(SHAPE)
RADIUS = np.hypot(ROWS - 47.5, COLUMNS - 47.5)
SHIFTS = RegisterSettings(model="translation")


def shift(*by):
    return Transform(affine(np.eye(len(by)), np.array(by, float)))


def overlaid(images):
    return [overlay is not None for overlay in overlays([*map(Image.from_array, images)])]


@pytest.mark.parametrize(
    ("where", "value"),
    [
        (np.maximum(abs(ROWS - 47.5), abs(COLUMNS - 47.5)) > 40, 0),
        (RADIUS > 44, 0),
        ((abs(ROWS - 20) < 9) & (abs(COLUMNS - 48) < 36) & (COLUMNS % 8 < 3), 255),
    ],
    ids=["border", "field of view", "stamp"],
)
def test_an_overlay_does_not_hold_the_images_still(where, value):
    images, moves = ensemble()
    frames = [np.where(where, value, image.values[0] + 100) for image in images]
    result = register([*frames, np.zeros(SHAPE)])
    assert [verdict.ok for verdict in result.verdicts] == [True, True, True, False]
    assert worst(result, [*moves, None], images[0]) < 0.1


def test_the_fill_around_turned_frames_is_not_aligned():
    images, moves = ensemble(shape=(160, 160))
    square = np.pad(np.ones((130, 130)), 15)
    frames = [
        (image.values[0] + 100) * ndimage.rotate(square, 11 + i, reshape=False, order=1)
        for i, image in enumerate(images)
    ]
    assert worst(register(frames), moves, images[0]) < 0.1


@pytest.mark.parametrize("distance", [0, 0.1, 3])
@pytest.mark.parametrize("shape", [RADIUS < 30, (abs(ROWS - 48) < 40) & (abs(COLUMNS - 48) < 40)])
def test_a_drawing_is_not_an_overlay(shape, distance):
    assert not any(overlaid([shape, ndimage.shift(1.0 * shape, distance, order=1)]))


@pytest.mark.parametrize("distance", [0, 3])
def test_the_background_of_an_object_is_not_an_overlay(distance):
    head = (render(turn(0), SHAPE).values[0] + 10) * (RADIUS < 30)
    assert not any(overlaid([head, np.roll(head, distance, axis=0)]))


@pytest.mark.parametrize(("size", "wild"), [(1, -3.4e38), (1, -1e12), (3, -1e9), (3, 1e37)])
def test_wild_values_do_not_wipe_out_the_rest(size, wild):
    images, moves = ensemble()
    frames = [image.values[0].astype(np.float32) for image in images]
    for frame in frames:
        frame[:size, :size] = wild
    assert worst(register(frames), moves, images[0]) < 0.05


def test_values_may_span_all_of_float32():
    images, moves = ensemble()
    frames = [image.values[0] - image.values.mean() for image in images]
    frames = [np.float32(frame * (3e38 / abs(frame).max())) for frame in frames]
    assert worst(register(frames), moves, images[0]) < 0.05


def test_a_good_frame_is_found_past_two_bad_ones():
    frames = list(np.random.default_rng(0).random((9, 48, 48)))
    frames[0], frames[3] = (render(move, (48, 48)) for move in (shift(0, 0), shift(2, 3)))
    verdicts = register(frames, SHIFTS).verdicts
    assert [frame for frame, verdict in enumerate(verdicts) if verdict.ok] == [0, 3]


def test_a_dozen_tiles_may_come_in_any_order():
    places = np.random.default_rng(0).permutation(12)
    moves = [shift(36 * (places[0] - place), 0) for place in places]
    tiles = [render(move, (72, 72)) for move in moves]
    assert worst(register(tiles, SHIFTS), moves, tiles[0]) < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_a_few_beads_are_fitted_where_they_lie(seed):
    rng, beads = np.random.default_rng(seed), np.zeros((512, 512))
    beads[tuple(rng.integers(40, 470, (2, 6)))] = 2800
    beads = ndimage.gaussian_filter(beads, 1.5)
    frames = [rng.poisson(10 + np.roll(beads, by, (0, 1))) for by in ((0, 0), (3, -6))]
    result = register(frames, SHIFTS)
    assert result.ok
    assert result.transforms[1].matrix[:2, 2] == pytest.approx([-6, 3], abs=0.2)


def test_too_small_a_mask_is_named_and_nothing_ignores_it():
    verdicts = register(ensemble()[0], mask=RADIUS < 7).verdicts
    assert [verdict.ok for verdict in verdicts] == [True, False, False]
    assert all("mask" in verdict.reason for verdict in verdicts[1:])


@pytest.mark.parametrize("seed", range(4))
def test_a_disc_is_not_turned_for_nothing(seed):
    rng, disc = np.random.default_rng(seed), np.pad(1.0 * (RADIUS < 40), 52)
    shifts = rng.uniform(-9, 9, (3, 2))
    result = register([ndimage.shift(disc, by[::-1], order=1) for by in shifts])
    for found, by in zip(result.transforms, shifts, strict=True):
        assert abs(found.matrix[0, 1]) < 0.02
        assert found(99.5 + shifts[0]) == pytest.approx(99.5 + by, abs=0.1)


@pytest.mark.parametrize(
    ("shape", "by"),
    [
        ((2, 40, 40), (0, 0, 0)),
        ((3, 64, 64), (3, -2, 1)),
        ((4, 64, 64), (3, -2, 2)),
        ((16, 1000), (-5.6, 3.3)),
    ],
)
def test_thin_images_register(shape, by):
    images = [render(move, shape) for move in (Transform.identity(len(by)), shift(*by))]
    result = register(images)
    assert result.ok
    assert err(result.transforms[1], shift(*by), images[0]) < 0.15


def test_a_slab_registers_where_its_header_puts_it():
    head = render(shift(0, 0, 0), (64, 64, 64), world=np.eye(4))
    move = shift(0.6, -0.4, 0.3)
    slab = render(move, (5, 48, 48), contrast=1, world=shift(50, 8, 8).matrix)
    result = register([head, slab])
    assert result.ok
    assert err(result.transforms[1], move, slab) < 0.15
