"""Starting transforms, and their fit to matched points."""

from typing import get_args

import numpy as np
import pytest

from smmseg.errors import InputError
from smmseg.registration import fit_points, register
from smmseg.settings.registration import MotionModel
from smmseg.transforms import Transform
from tests.fixtures.planted import err, random_move, render, turn


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("model", get_args(MotionModel))
def test_exact_points_give_their_transform(model, dims):
    move = random_move(model, (90,) * dims, seed=1, size=0.4)
    points, others = np.random.default_rng(0).uniform(0, 90, (2, 7, dims))
    np.testing.assert_allclose(fit_points(points, move(points), model)(others), move(others))


@pytest.mark.parametrize("model", ["auto", "projective"])
@pytest.mark.parametrize(
    ("points", "move"),
    [([[3, 4]], turn(0, (5, 6))), ([[0, 0], [9, 9], [20, 20], [31, 31]], turn(70, zoom=3))],
)
def test_what_the_points_leave_open_stays_at_rest(points, move, model):
    found = fit_points(points, move(points), model)
    np.testing.assert_allclose(found.matrix, move.matrix, atol=1e-9)


@pytest.mark.parametrize("moving", [[], [[1, 2, 3]], [[1, np.nan]], [1, 2], "a"])
def test_unusable_points_are_refused(moving):
    with pytest.raises(InputError, match="matched points"):
        fit_points([[1, 2]], moving)


def test_three_rough_points_lead_to_a_mirror_image():
    move = turn(100) @ Transform([[-1, 0, 95], [0, 1, 0], [0, 0, 1]])
    images = [render(Transform.identity(2), (96, 96)), render(move, (96, 96), contrast=1)]
    points = np.array([[10, 10], [80, 20], [40, 85]])
    start = fit_points(points, move(points) + np.array([[1, -2], [2, 1], [-1, 1]]))
    result = register(images, initial=[None, start], model="affine")
    assert result.ok
    assert err(result.transforms[1], move, images[0]) < 0.05


def test_a_start_in_perspective_is_kept_and_corrected():
    move = Transform([[1, 0, 0], [0, 1, 0], [0.006, 0, 1]]) @ turn(3, (2, 1))
    images = [render(each, (96, 96)) for each in (Transform.identity(2), move)]
    result = register(images, initial=[None, move @ turn(2, (1, -2))], model="rigid")
    assert result.ok
    assert err(result.transforms[1], move, images[0]) < 0.1


@pytest.mark.parametrize(
    ("initial", "message"),
    [
        ([None], "needs 2"),
        ([None, np.eye(4)], "3-D"),
        ([None, np.diag([1, 0, 1])], "flattens"),
        ([turn(5), None], "reference's own"),
    ],
)
def test_unusable_starts_are_refused(initial, message):
    with pytest.raises(InputError, match=message):
        register([np.eye(9)] * 2, initial=initial)
