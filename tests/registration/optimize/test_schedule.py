"""The fit spends its effort where the noise allows."""

import numpy as np

from sample_data import scenes
from smmseg import register
from tests.fixtures.planted import render, turn


def test_blurred_images_are_fitted_above_their_noise():
    rng = np.random.default_rng(1)
    scene = scenes.smooth_noise(rng, (510, 510), grain=12)
    pair = [rng.normal(part, 0.15) for part in (scene[:500, :500], scene[2:502, 5:505])]
    found = register(pair, model="translation").transforms[1]([0, 0])
    assert np.linalg.norm(found - [-5, -2]) < 0.03


def test_a_noisy_fit_is_polished_with_more_points():
    moves = [turn(0, (0.7 * frame, -0.4 * frame)) for frame in range(8)]
    images = [render(move, (220, 220), noise=1) for move in moves]

    def scatter(**settings):
        found = register(images, model="translation", **settings).transforms
        gaps = [t([0, 0]) - move([0, 0]) for t, move in zip(found, moves, strict=True)]
        return np.std(gaps, axis=0).mean()

    assert scatter() < 0.85 * scatter(samples=22_500)
