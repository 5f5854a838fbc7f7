"""`auto` takes the narrowest model that will do, and what a scene leaves open stays at rest."""

import numpy as np
import pytest
from scipy import ndimage

from smmseg import Transform, register
from smmseg.transforms.motion import MODELS
from tests.fixtures.planted import ensemble, render, turn, worst

Y, X = np.indices((160, 160))
CORNERS = np.array([[0, 0], [160, 0], [0, 160], [160, 160]])


@pytest.mark.parametrize(
    ("model", "shape"), [*((m, (96, 110)) for m in MODELS), ("rigid", (32, 36, 40))]
)
def test_auto_takes_the_planted_model(model, shape):
    images, moves = ensemble(model, shape)
    result = register(images)
    assert (result.ok, result.model) == (True, model)
    assert worst(result, moves, images[0]) < 0.05


def test_noise_does_not_call_for_a_freer_model():
    moves = [turn(0, (shift, 2)) for shift in (0, 3.3, -4.6)]
    assert register([render(move, (96, 96), noise=1.5) for move in moves]).model == "translation"


def test_a_zoom_that_nobody_would_see_is_left_out():
    images = [render(turn(0, zoom=zoom), (96, 96), noise=0.002) for zoom in (1, 1.002)]
    assert register(images).model == "translation"


def test_a_focus_stack_is_zoomed():
    moves = [turn(0, zoom=1.02**frame, centre=(80, 80)) for frame in range(4)]
    images = [render(move, (160, 160)) for move in moves]
    result = register([ndimage.gaussian_filter(i.values[0], k * 0.7) for k, i in enumerate(images)])
    assert (result.ok, result.model) == (True, "similarity")
    assert worst(result, moves, images[0]) < 0.1


@pytest.mark.parametrize("count", [3, 10])
@pytest.mark.parametrize("model", ["auto", "rigid"])
def test_noise_does_not_turn_a_disc(model, count):
    rng = np.random.default_rng(count)
    shifts = np.vstack([[0, 0], rng.uniform(-4, 4, (count - 1, 2))])
    discs = [np.tanh(15 - np.hypot(X - u - 70, Y - v - 85) / 3) for u, v in shifts]
    result = register([rng.normal(disc, 0.1) for disc in discs], model=model)
    assert result.ok
    for found, shift in zip(result.transforms, shifts, strict=True):
        np.testing.assert_allclose(found(CORNERS), CORNERS + shift, atol=0.25)


def test_stripes_do_not_slide_along_themselves():
    rng = np.random.default_rng(0)
    profile = ndimage.gaussian_filter1d(rng.normal(0, 3, 170), 2)
    result = register([rng.normal(profile[X + 5 - by], 0.1) for by in (0, 3)])
    assert result.ok
    np.testing.assert_allclose(result.transforms[1](CORNERS) - CORNERS, [[3, 0]] * 4, atol=0.1)


def test_fine_detail_that_thumbnails_lose_still_turns_a_disc():
    move, rng = turn(0.6, centre=(256, 256)), np.random.default_rng(0)
    y, x = np.indices((512, 512))
    grain = ndimage.gaussian_filter(rng.normal(size=x.shape), 1)
    grain -= ndimage.gaussian_filter(grain, 1.5)
    disc = 40 * np.tanh(60 - np.hypot(x - 256, y - 256) / 3) + grain
    turned = ndimage.map_coordinates(
        disc, move.inverse().map(np.array([x, y], float))[::-1], mode="mirror"
    )
    found = register([disc, turned], model="rigid").transforms[1]
    np.testing.assert_allclose(found(CORNERS), move(CORNERS), atol=0.1)


def test_a_mixture_that_understates_its_evidence_is_overruled(monkeypatch):
    monkeypatch.setattr("smmseg.registration.optimize.information.SIGNIFICANT", np.inf)
    assert register(ensemble("rigid")[0]).model == "rigid"


@pytest.mark.parametrize("model", ["translation", "rigid", "affine"])
def test_the_mean_reference_lies_in_the_middle(model):
    step = ensemble(model, count=2)[1][1]
    moves = [step.inverse(), Transform.identity(2), step]
    images = [render(move, (96, 96)) for move in moves]
    result = register(images, reference="mean", model=model)
    assert result.reference is None
    assert worst(result, moves, images[0]) < 0.05
