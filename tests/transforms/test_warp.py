import pickle

import numpy as np
import pytest
from scipy import ndimage

from smmseg.errors import InputError
from smmseg.transforms import Transform, fields
from smmseg.transforms.warp import Warp


def rough_warp(dims, seed=0):
    """A warp on an oblique lattice that all but folds, under a projective matrix."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=(dims, *[14] * dims)), (0, *[1] * dims)) * 30
    while fields.least_determinants(field).min() < 0.03:
        field *= 0.97
    lattice, matrix = np.eye(dims + 1), np.eye(dims + 1)
    lattice[:-1] = 4 * lattice[:-1][::-1] + rng.normal(0, 0.3, (dims, dims + 1))
    matrix[:-1] += rng.normal(0, 0.1, (dims, dims + 1))
    matrix[-1, 0] = 1e-3
    return Warp(matrix, lattice, field), rng.uniform(-15, 70, (20_000, dims))


@pytest.mark.parametrize("dims", [2, 3])
def test_a_warp_is_its_matrix_after_a_linearly_interpolated_displacement(dims):
    warp, points = rough_warp(dims)
    indices = Transform(warp.lattice).inverse()(points).T
    shifts = [
        ndimage.map_coordinates(part, indices, order=1, mode="nearest")
        for part in warp.displacements
    ]
    expected = Transform(warp.matrix @ warp.lattice)((indices + shifts).T)
    np.testing.assert_allclose(warp(points), expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dims", [2, 3])
def test_a_warp_and_its_inverse_agree(dims, seed):
    warp, points = rough_warp(dims, seed)
    assert np.abs(warp.inverse()(warp(points)) - points).max() < 0.02
    assert np.abs((warp @ warp.inverse())(points) - points).max() < 0.002
    assert warp.inverse().inverse() is warp


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("dims", [2, 3])
def test_the_jacobian_matches_finite_differences(dims, inverted):
    warp, points = rough_warp(dims)
    warp, points = warp.inverse() if inverted else warp, points[:600].reshape(20, 30, dims)
    slopes = [(warp(points + step) - warp(points - step)) / 0.06 for step in 0.03 * np.eye(dims)]
    errors = np.abs(warp.jacobian(points) - np.stack(slopes, axis=-1)).max(axis=(2, 3))
    assert np.quantile(errors, 0.9) < 0.01  # The rest straddle a cell's face.
    assert np.linalg.det(warp.jacobian(points)).min() > 0


def test_a_warp_survives_storage_and_pickling(tmp_path):
    warp, points = rough_warp(3)
    np.savez(tmp_path / "warp.npz", **warp.to_arrays())
    with np.load(tmp_path / "warp.npz") as stored:
        np.testing.assert_array_equal(Warp.from_arrays(stored)(points), warp(points))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(warp))(points), warp(points))


def test_no_points_and_undefined_points_pass_through():
    warp, _ = rough_warp(2)
    for each in (warp, warp.inverse()):
        assert each(np.empty((0, 2))).shape == (0, 2)
        assert np.isnan(each([np.nan, 3])).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"displacements": -2.0 * np.indices((3, 3)) * [[[1]], [[0]]]}, "folds"),
        ({"displacements": np.full((2, 3, 3), np.nan)}, "finite"),
        ({"displacements": np.full((2, 3, 3), "a")}, "finite numbers"),
        ({"displacements": np.zeros((3, 3, 3))}, "cannot have"),
        ({"displacements": np.zeros((2, 1, 3))}, "cannot have"),
        ({"lattice": np.eye(4)}, "lattice"),
        ({"lattice": np.diag([1, 0, 1])}, "no inverse"),
        ({"lattice": None}, "needs the array `lattice`"),
    ],
)
def test_damaged_arrays_are_refused(change, message):
    arrays = rough_warp(2)[0].to_arrays() | change
    with pytest.raises(InputError, match=message):
        Warp.from_arrays({name: each for name, each in arrays.items() if each is not None})
