from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from smmseg import Image, RegisterSettings, Transform
from smmseg.registration.deform import deform
from smmseg.transforms.warp import Warp
from tests.fixtures.planted import points_of, random_move, render, scene

SHAPE = (72, 80)
IDENTITY = Transform.identity(2)


def bend(seed, size=2.0, dims=2, period=80):
    """A warp of a few long waves, each of which shifts points by up to `size`."""
    rng, points = np.random.default_rng(seed), 4.0 * np.indices((30,) * dims) - 10
    directions = rng.normal(size=(dims, dims))
    directions *= 2 * np.pi / period / np.linalg.norm(directions, axis=1, keepdims=True)
    phases = np.tensordot(directions, points, 1) + rng.uniform(0, 7, (dims, *[1] * dims))
    lattice = np.diag([*[4.0] * dims, 1])
    lattice[:-1, -1] = -10
    return Warp(np.eye(dims + 1), lattice, size / 4 * np.sin(phases))


def bent(count, **options):
    moves = [IDENTITY, *(bend(seed) for seed in range(1, count))]
    return [render_bent(move, i, **options) for i, move in enumerate(moves)], moves


def render_bent(move, seed, shape=SHAPE, contrast=0, noise=0.05, **geometry):
    clean = render(move, shape, contrast=contrast, noise=0, **geometry)
    grain = np.random.default_rng(seed).normal(0, noise * clean.values.std(), shape)
    return replace(clean, values=clean.values + grain)


def fitted(images, reference=0, start=None, masked=False, **changes):
    still = IDENTITY if len(images[0].geometry.shape) == 2 else Transform.identity(3)
    start = start or [still] * len(images)
    return deform(images, start, reference, RegisterSettings(**changes), masked=masked)


def gap(found, true, image, where=None):
    points = points_of(image.geometry)
    inner = points[(slice(6, -6),) * 2] if where is None else points[where]
    return np.linalg.norm(found(inner) - true(inner), axis=-1).mean()


def test_planted_warps_are_found_across_contrasts_and_global_motion():
    start = [IDENTITY, random_move("affine", SHAPE, 1), random_move("projective", SHAPE, 2)]
    moves = [IDENTITY, start[1] @ bend(1), start[2] @ bend(2)]
    images = [render_bent(move, i, contrast=i) for i, move in enumerate(moves)]
    found = fitted(images, start=start)
    assert found[0] is IDENTITY
    for warp, move, matrix in zip(found[1:], moves[1:], start[1:], strict=True):
        assert gap(matrix, move, images[0]) > 1.5 > 0.2 > gap(warp, move, images[0])
        np.testing.assert_array_equal(warp.matrix, matrix.matrix)
        points = points_of(images[0].geometry)
        assert np.abs(warp.inverse()(warp(points)) - points).max() < 0.01


@pytest.mark.parametrize(
    ("shape", "spacing"), [((36, 40, 32), (1, 1, 1)), ((48, 48, 6), (1, 1, 5))]
)
def test_a_planted_warp_is_found_in_a_volume_with_thin_or_thick_slices(shape, spacing):
    world = np.diag([*spacing, 1.0])[[1, 0, 2, 3]] * [[-1], [1], [1], [1]]
    world[0, 3] = 50
    moves = [Transform.identity(3), bend(1, 1.5, dims=3)]
    if spacing[2] > 1:  # Thick slices do not sample the scene well enough to follow it across them.
        moves[1] = Warp(np.eye(4), moves[1].lattice, (moves[1].displacements.T * [1, 1, 0]).T)
    images = [render_bent(move, i, shape, world=world) for i, move in enumerate(moves)]
    assert gap(moves[0], moves[1], images[0]) > 1.2
    assert gap(fitted(images)[1], moves[1], images[0]) < 0.3


def test_the_order_of_the_images_does_not_matter():
    images, _ = bent(3)
    first, second = fitted(images), fitted(images[::-1], reference=2)[::-1]
    assert max(gap(a, b, images[0]) for a, b in zip(first, second, strict=True)) < 0.01
    from_last = fitted(images, reference=2)
    assert gap(from_last[1] @ first[2], first[1], images[0]) < 0.03


def test_the_middle_favours_no_image():
    images, moves = bent(3)
    found, points = fitted(images, reference=None), points_of(images[0].geometry)
    assert np.abs(np.mean([warp(points) for warp in found], axis=0) - points).max() < 0.01
    assert gap(found[0], IDENTITY, images[0]) > 0.5
    assert gap(found[1] @ found[0].inverse(), moves[1], images[0]) < 0.15


@pytest.mark.parametrize("noise", [0.02, 0.5])
def test_images_that_are_not_deformed_keep_their_matrices(noise):
    assert fitted([render_bent(IDENTITY, seed, noise=noise) for seed in (0, 1)])[1] is IDENTITY


def test_the_stiffness_setting_bounds_the_detail_in_pixels_or_millimetres():
    images, moves = bent(2)
    soft, stiff = (fitted(images, stiffness=size)[1] for size in (10, 100))
    assert gap(soft, moves[1], images[0]) < 0.15 < 1 < gap(stiff, moves[1], images[0])
    for unit, size in (None, 100), ("mm", 0.01):
        geometry = replace(images[0].geometry, spacing=(1e-4, 1e-4), unit=unit)
        minute = [replace(image, geometry=geometry) for image in images]
        assert gap(fitted(minute, stiffness=size)[1], stiff, images[0]) < 0.01
    assert gap(fitted(minute, stiffness=1e6)[1], moves[1], images[0]) > 1


def test_edges_may_be_reversed_in_one_part_of_the_image_only():
    images, moves = bent(2)
    signs = np.tanh((points_of(images[0].geometry)[..., 0] - 40) / 2)
    images[0] = replace(images[0], values=images[0].values * signs)
    assert gap(fitted(images)[1], moves[1], images[0]) < 0.3


def test_a_hole_in_one_image_does_not_keep_the_others_apart():
    images, moves = bent(3)
    hole = np.zeros(SHAPE, bool)
    hole[10:60, 15:65] = True
    images[1] = Image.from_array(np.where(hole, np.nan, images[1].values[0]))
    found = fitted(images)
    assert gap(found[2], moves[2], images[0], hole) < 0.12
    assert gap(found[1], moves[1], images[0], ~ndimage.binary_dilation(hole, iterations=4)) < 0.5


def test_what_lies_outside_the_mask_moves_nothing():
    keep = np.ones(SHAPE, bool)
    keep[20:52, 24:56] = False
    points = points_of(Image.from_array(keep).geometry)
    objects = [np.where(keep, scene(points), scene(points + shift, 1)) for shift in (0, 2, -2)]
    images = [Image.from_array(values) for values in objects]
    assert gap(fitted(images)[1], IDENTITY, images[0], ~keep) > 1
    images[0] = images[0].masked(keep)
    for warp in fitted(images, masked=True):
        assert gap(warp, IDENTITY, images[0], ~keep) < 0.1


def test_a_long_noisy_series_is_fitted_against_its_mean_in_any_order():
    images, moves = bent(12, noise=0.3, shape=(56, 56))
    images[5] = replace(images[5], values=-images[5].values)
    found = fitted(images)
    assert max(gap(a, b, images[0]) for a, b in zip(found, moves, strict=True)) < 0.4
    backwards = fitted(images[::-1], reference=11)[::-1]
    assert max(gap(a, b, images[0]) for a, b in zip(found, backwards, strict=True)) < 0.02


def test_unrelated_images_never_fold_however_soft_the_warp():
    images = [render(IDENTITY, SHAPE, seed=seed) for seed in (1, 2)]
    warp = fitted(images, stiffness=0.01)[1]
    assert np.linalg.det(warp.jacobian(points_of(images[0].geometry))).min() > 0.04


def test_blank_distant_and_tiny_images_keep_their_matrices():
    (first, second), moves = bent(2)
    blank, far = Image.from_array(np.ones(SHAPE)), Transform([[1, 0, 500], [0, 1, 0], [0, 0, 1]])
    found = fitted([first, blank, second])
    assert found[1] is IDENTITY
    assert gap(found[2], moves[1], first) < 0.15
    assert fitted([blank, first, second]) == (IDENTITY,) * 3
    assert fitted([first, second], start=[IDENTITY, far])[1] is far
    box = slice(3), slice(4)
    assert fitted([first.cropped(box), second.cropped(box)])[1] is IDENTITY


def test_progress_rises_to_its_total():
    calls = []
    deform(bent(2)[0], [IDENTITY] * 2, 0, RegisterSettings(), lambda *call: calls.append(call))
    done, totals = zip(*calls, strict=True)
    assert list(done) == sorted(done)
    assert set(totals) == {done[-1]}
