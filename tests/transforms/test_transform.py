"""Transforms as values, and resampling against outside oracles."""

import gc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.transform import warp

from smmseg.errors import InputError
from smmseg.image import Image
from smmseg.metadata import Metadata
from smmseg.transforms import Transform, resample
from tests.fixtures.planted import random_move, turn

seeds = st.integers(0, 10_000)


@given(seeds, st.sampled_from([2, 3]))
def test_transforms_compose_and_invert(seed, dims):
    a, b = (random_move("affine", (50,) * dims, seed + k, size=0.5) for k in range(2))
    points = np.random.default_rng(seed).normal(0, 50, (7, dims))
    np.testing.assert_allclose((a @ b)(points), a(b(points)), atol=1e-9)
    np.testing.assert_allclose(a.inverse()(a(points)), points, atol=1e-9)
    np.testing.assert_array_equal((a @ Transform.identity(dims)).matrix, a.matrix)


def test_a_transform_cannot_be_changed():
    matrix = np.eye(3)
    transform = Transform(matrix)
    matrix[0, 2] = 5
    assert transform([1, 2]).tolist() == [1, 2]
    with pytest.raises(ValueError, match="read-only"):
        transform.matrix[0, 2] = 5


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: Transform(np.eye(2)),
        lambda: Transform(np.ones((3, 3))).inverse(),
        lambda: Transform(np.diag([1, 1, 0])),
        lambda: Transform(np.full((3, 3), np.nan)),
        lambda: Transform([[1, 0], "x"]),
        lambda: Transform(np.diag([1, 0, 1])).inverse(),
        lambda: Transform.identity(2) @ Transform.identity(3),
        lambda: Transform.identity(2)(np.zeros((4, 3))),
    ],
)
def test_misuse_is_refused(misuse):
    with pytest.raises(InputError):
        misuse()


def test_scikit_image_reproduces_the_warp():
    values, move = np.random.default_rng(0).random((210, 190)), turn(20, (3.3, -4), 1.1)
    image = Image.from_array(values)
    ours = resample(image, move, image.geometry)
    theirs = warp(values, move.matrix.copy(), order=1, mode="edge")
    assert 0.5 < ours.valid.mean() < 1
    np.testing.assert_allclose(ours.values[0][ours.valid], theirs[ours.valid], atol=1e-9)
    assert not ours.values[0][~ours.valid].any()


def test_volumes_are_resampled_in_world_space():
    values = np.random.default_rng(0).random((12, 14, 16))
    world = np.array([[0, -2, 0, 20], [1, 0, 0, 3], [0, 0, 1.5, -4], [0, 0, 0, 1]])
    image, move = Image.from_array(values, world=world), random_move("rigid", (9, 9, 9), 1)
    ours = resample(image, move, image.geometry)
    in_voxels = np.linalg.inv(world) @ move.matrix @ world
    theirs = ndimage.affine_transform(values, in_voxels, order=1, mode="nearest")
    np.testing.assert_allclose(ours.values[0][ours.valid], theirs[ours.valid], atol=1e-9)


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "u4", "i8", "u8", "f2"])
def test_the_extremes_of_a_type_survive(dtype):
    limits = {"b": None, "f": np.finfo}.get(np.dtype(dtype).kind, np.iinfo)
    low, high = (limits(dtype).min, limits(dtype).max) if limits else (False, True)
    image = Image.from_array(np.repeat(np.array([[low, high]] * 4, dtype), 3, axis=1))
    row = resample(image, turn(0, (0.3, 0)), image.geometry).values[0, 0]
    assert row.dtype == dtype
    assert (row[1:] >= row[:-1]).all()
    np.testing.assert_allclose(row[[0, -1]].astype(float), [float(low), float(high)], rtol=1e-15)


def test_holes_do_not_spread():
    values = np.full((20, 20), 7.0)
    values[8:11, 8:11] = np.nan
    image = Image.from_array(values)
    moved = resample(image, turn(0, (0.3, 0.4)), image.geometry)
    assert (~moved.valid).sum() == 9
    np.testing.assert_allclose(moved.values[0][moved.valid], 7)


def test_a_cubic_spline_does_not_ring_at_a_hole_or_overshoot_at_an_edge():
    values = np.repeat([[10.0, 200.0]] * 20, 10, axis=1)
    values[8:11, 15:18] = np.nan
    moved = resample(Image.from_array(values), turn(0, (0.4, 0.3)), interpolation="cubic")
    assert (moved.values[0][moved.valid].min(), moved.values.max()) == (10, 200)
    np.testing.assert_allclose(moved.values[0, :, 14:][moved.valid[:, 14:]], 200, atol=0.2)


@pytest.mark.parametrize(("fill", "is_data"), [(-1, True), (np.nan, False), (-9999, False)])
def test_a_fill_covers_the_outside_and_leaves_holes_missing(fill, is_data):
    image = Image.from_array([[1.0, np.nan, 3.0]])
    moved = resample(replace(image, metadata=Metadata(nodata=-9999)), turn(0, (1, 0)), fill=fill)
    assert moved.valid.tolist() == [[False, True, is_data]]
    np.testing.assert_array_equal(moved.values[0, 0, 1:], [3, fill])


def test_resampling_leaves_nothing_for_the_garbage_collector():
    """The command line seldom runs it, so a cycle would keep the indices of every block."""
    gc.collect()
    resample(np.ones((9, 9)), turn(5))
    assert gc.collect() == 0


@given(seeds)
def test_labels_are_never_invented(seed):
    image = Image.from_array(np.random.default_rng(seed).choice([3, 50, 2**40], (16, 16)))
    moved = resample(image, random_move("affine", (16, 16), seed), image.geometry, labels=True)
    assert set(moved.values[0][moved.valid].tolist()) == {3, 50, 2**40}


class Ripple(Transform):
    """A map that no matrix describes: each row is shifted by its own amount."""

    is_matrix = False

    def __init__(self, size):
        super().__init__(np.eye(3))
        object.__setattr__(self, "size", size)

    def map(self, coordinates):
        x, y = coordinates
        return np.array([x + self.size * np.sin(y), y])

    def jacobian(self, points):
        return np.eye(2) + np.multiply.outer(self.size * np.cos(points[..., 1]), [[0, 1], [0, 0]])

    def inverse(self):
        return Ripple(-self.size)


HOMOGRAPHY = Transform([[1.1, 0.1, 2], [-0.05, 0.9, 3], [1e-3, -2e-3, 1]])


@pytest.mark.parametrize("move", [HOMOGRAPHY, HOMOGRAPHY @ Ripple(2) @ turn(9)])
def test_any_transform_has_a_jacobian_an_inverse_and_resamples(move):
    points = np.random.default_rng(0).uniform(0, 40, (9, 2))
    slopes = [(move(points + 1e-5 * e) - move(points - 1e-5 * e)) / 2e-5 for e in np.eye(2)]
    np.testing.assert_allclose(move.jacobian(points), np.stack(slopes, axis=-1), atol=1e-7)
    np.testing.assert_allclose(move.inverse()(move(points)), points, atol=1e-9)
    image = Image.from_array(np.random.default_rng(0).random((50, 60)))
    ours, theirs = resample(image, move), warp(image.values[0], move, order=1, mode="edge")
    assert ours.valid.mean() > 0.5
    np.testing.assert_allclose(ours.values[0][ours.valid], theirs[ours.valid], atol=1e-9)


def test_only_a_matrix_passes_for_an_array():
    np.testing.assert_array_equal(np.asarray(HOMOGRAPHY), HOMOGRAPHY.matrix)
    with pytest.raises(InputError, match="no matrix"):
        np.asarray(HOMOGRAPHY @ Ripple(1))
