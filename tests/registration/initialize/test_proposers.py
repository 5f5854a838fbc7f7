"""Each proposer finds what those before it cannot, and rival poses are weighed."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from sample_data import scenes
from smmseg import Image, Transform, register
from smmseg.transforms.matrices import affine
from tests.fixtures.planted import err, points_of, render, scene, turn

SHAPE, CUBE = (96, 96), (40, 40, 40)


def spin(vector, zoom=1.0, centre=19.5):
    linear = zoom * Rotation.from_rotvec(vector, degrees=True).as_matrix()
    return Transform(affine(linear, centre - linear @ np.full(3, centre)))


def assert_found(images, move, limit=0.1, **settings):
    result = register(images, **settings)
    assert result.ok
    assert err(result.transforms[1], move, Image.from_array(np.zeros((40,) * move.dims))) < limit


@pytest.mark.parametrize("zoom", [0.25, 0.33, 3.7])
def test_zooms_to_four_times_are_found(zoom):
    sides = (200, round(200 * zoom)) if zoom < 1 else (60, 220)
    move = turn(6, zoom=zoom, centre=(0, 0)) @ turn(0, (5, -8))
    images = [render(turn(0), sides[:1] * 2), render(move, sides[1:] * 2, contrast=1)]
    assert_found(images, move, limit=0.3)


@pytest.mark.parametrize(
    ("move", "model"),
    [(spin((0, 95, 8)), "rigid"), (spin((0, 0, 0), 1.7), "auto")],
    ids=["quarter turn", "zoom"],
)
def test_large_motions_of_volumes_are_found(move, model):
    assert_found(
        [render(spin((0, 0, 0)), CUBE), render(move, CUBE, contrast=1)], move, 0.2, model=model
    )


def test_faint_detail_is_found_under_changed_light():
    move, rng = turn(20, (8, 5), centre=(100, 100)), np.random.default_rng(0)
    points = points_of(render(move, (200, 200)).geometry)
    detail = [scene(1.5 * each.inverse()(points)) for each in (turn(0), move)]
    assert_found(
        [d + 2 * np.tanh(9 * scenes.smooth_noise(rng, d.shape, 5)) for d in detail],
        move,
        0.3,
        model="rigid",
    )


def head(move, shape, radii, modality):
    """An oval shell, much the same after a half turn, around tissue that is not."""
    points = move.inverse()(points_of(Image.from_array(np.zeros(shape)).geometry))
    depth = np.linalg.norm((points - (shape[0] - 1) / 2) / radii, axis=-1)
    tissue = scene(points)
    depth += 0.012 * (len(shape) - 1) ** 2 * tissue
    inside = {"mr": [400 + 60 * tissue, 50, 700], "ct": [30 - 25 * tissue, 1200, 0]}[modality]
    values = np.select([depth < 0.72, depth < 0.86, depth < 1], inside, -1000 * (modality == "ct"))
    return np.random.default_rng(0).normal(ndimage.gaussian_filter(values, 0.7), 4)


@pytest.mark.parametrize(
    ("move", "shape", "radii"),
    [
        (turn(172, centre=(63.5, 63.5)), (128, 128), (45, 58)),
        (spin((0, 0, 176), centre=27.5), (56, 56, 56), (22, 27, 24)),
    ],
)
def test_a_ct_and_an_mr_may_start_half_a_turn_apart(move, shape, radii):
    still = Transform.identity(move.dims)
    images = [head(still, shape, radii, "mr"), head(move, shape, radii, "ct")]
    assert_found(images, move, limit=0.5, model="rigid")


def test_a_head_may_be_tilted_by_45_degrees():
    move, shape, radii = spin((45, 0, 0), centre=27.5), (56, 56, 56), (20, 26, 21)
    images = [head(spin((0, 0, 0)), shape, radii, "mr"), head(move, shape, radii, "ct")]
    assert_found(images, move, limit=0.5, model="rigid", samples=20_000)


@pytest.mark.parametrize("sentinel", [-2048, -3024])
def test_the_padding_of_a_ct_is_no_anatomy(sentinel):
    move, shape = turn(5, (7, -5), centre=(63.5, 63.5)), (128, 128)
    ct = head(move, shape, (50, 50), "ct")
    ct[np.hypot(*np.indices(shape) - 63.5) > 52] = sentinel
    assert_found([head(turn(0), shape, (50, 50), "mr"), ct], move, limit=0.3, model="rigid")


@pytest.mark.parametrize("period", [9, 14, 20, 33])
def test_a_grid_that_drifts_does_not_slip_by_a_period(period):
    (y, x), rng = np.indices((200, 200)) * 2 * np.pi / period, np.random.default_rng(period)
    shifts = np.array([[0, 0], [3, -2]]) * 2 * np.pi / period
    assert_found(
        [rng.normal(np.exp(np.cos(x - u) + np.cos(y - v)), 0.3) for u, v in shifts],
        turn(0, (3, -2)),
    )


def test_a_strip_in_common_is_enough_with_a_start():
    move = turn(0, (-175, 0))
    images = [render(each, (200, 200)) for each in (turn(0), move)]
    assert_found(images, move, initial=[None, turn(0, (-177, 1))])


def test_an_oval_is_turned_rather_than_stretched():
    move, shape = turn(95, centre=(79.5, 79.5)), (160, 160)
    images = [head(turn(0), shape, (60, 74), "mr"), head(move, shape, (60, 74), "ct")]
    assert_found(images, move, limit=0.5)
