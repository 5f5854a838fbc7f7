"""`register` on scenes moved by known amounts."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from smmseg.errors import InputError
from smmseg.image import Image
from smmseg.parallel import thread_limit
from smmseg.registration import joint_intensities, register
from smmseg.settings import RegisterSettings
from smmseg.settings.registration import MotionModel
from smmseg.transforms import Transform
from tests.fixtures.planted import ensemble, err, random_move, render, turn, worst

STILL, SHAPE = Transform.identity(2), (96, 96)
LITERAL = {"compare": "intensity", "search": False, "despeckle": False}


def assert_registers(images, moves, limit=0.05, mask=None, **settings):
    result = register(images, RegisterSettings(**settings), mask=mask)
    assert result.ok
    assert worst(result, moves, images[0]) < limit
    return result


@pytest.mark.parametrize("model", get_args(MotionModel))
@pytest.mark.parametrize("shape", [(90, 110), (36, 40, 44)])
def test_every_model_is_recovered(model, shape):
    assert_registers(*ensemble(model, shape), model=model)


@pytest.mark.parametrize("literal", [{}, LITERAL])
@pytest.mark.parametrize("method", ["scgmm", "gmm", "nmi"])
def test_every_method_registers(method, literal):
    assert_registers(*ensemble(), method=method, **literal)


def test_a_rigid_result_is_rigid():
    for transform in register(ensemble()[0]).transforms:
        linear = transform.matrix[:2, :2]
        np.testing.assert_allclose(linear @ linear.T, np.eye(2), atol=1e-9)


@pytest.mark.parametrize(
    ("move", "model"),
    [
        (turn(29, (20, -15)), "rigid"),
        (turn(-140), "rigid"),
        (turn(0, (60, 0)), "translation"),
        (turn(10, zoom=1.6), "similarity"),
    ],
)
def test_the_search_finds_large_motions(move, model):
    images = [render(STILL, SHAPE), render(move, SHAPE, contrast=1)]
    assert_registers(images, [STILL, move], model=model)


def test_order_and_reference_do_not_matter():
    images, _ = ensemble("affine", count=4)
    settings, order = RegisterSettings(model="affine"), [2, 0, 3, 1]
    first = register(images, settings).transforms
    second = register([images[i] for i in order], settings, reference=2).transforms
    np.testing.assert_array_equal(second[2].matrix, np.eye(3))
    for position, image in enumerate(order):
        assert err(second[position] @ second[1].inverse(), first[image], images[0]) < 1e-6


def test_threads_do_not_matter():
    images, _ = ensemble(shape=(160, 160))
    found = []
    for threads in (1, 3):
        with thread_limit(threads):
            found.append([transform.matrix for transform in register(images).transforms])
    np.testing.assert_array_equal(*found)


def test_images_may_differ_in_size_type_and_resolution():
    crop, coarse = turn(4, (-30, -20)), turn(0, zoom=0.5, centre=(0, 0)) @ turn(-3, (2, 1))
    small = (render(crop, (50, 60)).values[0] * 20 + 128).astype(np.uint8)
    images = [
        render(STILL, (120, 120), spacing=(10, 10)),
        Image.from_array(small),  # It states no pixel size, so it has the reference's.
        render(coarse, (60, 60), spacing=(20, 20)),
    ]
    assert_registers(images, [STILL, crop, coarse], limit=0.15)


def test_an_anisotropic_stack_turns_in_physical_space():
    shape, to_space = (20, 48, 48), Transform(np.diag([1, 1, 2, 1]))
    rigid = random_move("rigid", (40, 48, 48), 1, size=0.15)
    images = [
        render(to_space.inverse() @ move, shape, spacing=(2, 1, 1))
        for move in (Transform.identity(3), rigid)
    ]
    assert_registers(images, [Transform.identity(3), to_space.inverse() @ rigid @ to_space])


def test_volumes_register_in_world_space_whatever_their_headers():
    flipped = np.array([[0, 0, -1.2, 345], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    far = Transform([[1, 0, 0, 300], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    moves = [Transform.identity(3), far @ random_move("rigid", (44, 44, 44), 1, size=0.1)]
    images = [
        render(moves[0], (44, 44, 44), world=np.eye(4)),
        render(moves[1], (44, 42, 38), contrast=1, world=flipped),
    ]
    assert_registers(images, moves)


def test_colour_images_are_aligned_as_one():
    images, moves = ensemble()
    colour = [
        Image.from_array(image.values[0, ..., None] * [0, 1, 0.5], channel_axis=-1)
        for image in images
    ]
    assert_registers([images[0], *colour[1:]], moves)


def test_holes_stay_out_of_the_fit():
    images, moves = ensemble()
    holes = np.random.default_rng(0).random(SHAPE) < 0.1
    holes[30:50, 20:70] = True
    as_nan = [Image.from_array(np.where(holes, np.nan, image.values[0])) for image in images]
    as_nodata = [replace(image, values=np.nan_to_num(image.values, nan=-9999)) for image in as_nan]
    first, second = (assert_registers(each, moves, limit=0.1) for each in (as_nan, as_nodata))
    np.testing.assert_array_equal(first.transforms[1].matrix, second.transforms[1].matrix)


def test_a_mask_chooses_between_two_motions():
    shape, move, columns = (96, 160), turn(2, (3, -2)), np.arange(160)
    still = render(STILL, shape)
    split = np.where(columns < 65, render(move, shape).values[0], still.values[0])
    images = [still, Image.from_array(split)]
    assert_registers(images, [STILL, move], limit=0.1, mask=np.broadcast_to(columns < 55, shape))


@pytest.mark.parametrize(("share", "levels"), [(0.15, [0, 255]), (0.001, [60_000])])
def test_impulses_that_do_not_move_are_ignored(share, levels):
    images, moves = ensemble(count=2)
    rng = np.random.default_rng(0)
    hit, impulses = rng.random(SHAPE) < share, rng.choice(levels, SHAPE)
    spoiled = [Image.from_array(np.where(hit, impulses, 128 + 20 * i.values[0])) for i in images]
    assert_registers(spoiled, moves, limit=0.1)


def test_single_photons_are_not_taken_for_impulses():
    moves, rng = [STILL, turn(2, (3, -2))], np.random.default_rng(0)
    rates = [0.6 * (render(move, (400, 400)).values[0] > 1.3) for move in moves]
    images = [Image.from_array(rng.poisson(rate)) for rate in rates]
    assert_registers(images, moves, limit=0.2)


def test_uneven_lighting_and_strong_noise_are_tolerated():
    moves, ramp = [STILL, turn(6, (4, 3))], np.linspace(0.1, 1, 96)
    values = [render(move, SHAPE, noise=0.5).values[0] + 10 for move in moves]
    images = [Image.from_array(values[0] * ramp), Image.from_array(values[1] * ramp[::-1, None])]
    assert_registers(images, moves, limit=0.5)


@pytest.mark.parametrize("settings", [{}, LITERAL | {"group_size": 3}])
def test_a_series_may_drift_out_of_its_first_frame(settings):
    moves = [turn(np.sin(frame / 3), (-3.1 * frame, 0.2 * frame)) for frame in range(26)]
    images = [render(move, (64, 64)) for move in moves]
    assert_registers(images, moves, limit=0.2, **settings)


def test_progress_rises_to_its_total():
    calls = []
    register(ensemble()[0], progress=lambda done, total: calls.append((done, total)))
    assert calls == [(2, 3), (3, 3)]


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        ([np.eye(9)], {}, "at least two"),
        ([np.eye(9), np.ones((9, 9, 9))], {}, "2-D and 3-D"),
        ([np.eye(9)] * 2, {"reference": 2}, "reference"),
        ([np.eye(9)] * 2, {"mask": np.zeros((9, 9))}, "empty"),
        ([np.eye(9)] * 2, {"mask": np.ones((9, 8))}, "shape"),
    ],
)
def test_unusable_input_is_refused(images, options, message):
    with pytest.raises(InputError, match=message):
        register(images, **options)


def test_the_scatter_plot_tightens():
    images, moves = ensemble(count=2)
    before, after = (joint_intensities(images, each) for each in ([STILL, STILL], moves))
    volumes = [cloud.proportions @ np.linalg.det(cloud.covariances) for cloud in (before, after)]
    assert volumes[1] < volumes[0] / 10
    np.testing.assert_allclose(after.proportions @ after.means, after.samples.mean(1), atol=0.01)
    assert joint_intensities(images, [STILL, turn(0, (500, 0))]).samples.shape == (2, 0)
