import numpy as np
import pytest
from scipy import ndimage

from smmseg.registration.deform.agreement import Agreement
from smmseg.registration.deform.basis import Box, Waves
from smmseg.registration.deform.contrast import Contrast
from smmseg.registration.deform.lattice import LEAST_VOLUME, unfolded
from smmseg.registration.deform.penalties import volume_gradient
from smmseg.registration.deform.polarity import local_signs
from smmseg.registration.deform.separable import Blur
from smmseg.transforms.fields import least_determinants


def setting(dims):
    box = Box(np.eye(dims + 1), np.array([30.0, 36, 24][:dims]), np.array([1, 1.5, 1][:dims]))
    grid = box.grid(1)
    rng = np.random.default_rng(dims)
    coefficients, direction = rng.normal(0, 0.3 / dims, (2, dims, *[4] * dims)).astype("f4")
    return grid, Waves(box, (4,) * dims, grid.axes), coefficients, direction


@pytest.mark.parametrize("dims", [2, 3])
def test_the_gradient_of_the_contrasts_cost_matches_finite_differences(dims):
    grid, waves, _, direction = setting(dims)
    rng = np.random.default_rng(0)
    blur, valid = Blur(grid.shape, 2.5 / grid.spacing), rng.random(grid.shape) > 0.1
    frequencies = rng.normal(0, 0.1, (6, dims))

    def raw(coefficients):
        positions = grid.positions(waves.field(coefficients))
        return np.sin(np.tensordot(frequencies, positions, 1) + 1).sum(axis=0).astype("f4")

    contrast, other = Contrast(raw(0 * direction), valid, blur, 0.3), raw(3 * direction)
    other = Contrast(other, valid, blur, 0.3).values

    def cost(coefficients):
        values = Contrast(raw(coefficients), valid, blur, contrast.gauge).values
        return np.sum((values - other) ** 2, dtype=float) / 2

    forces = contrast.slopes(grid.spacing, valid) * contrast.pulled_back(contrast.values - other)
    expected = (cost(0.02 * direction) - cost(-0.02 * direction)) / 0.04
    assert np.vdot(waves.gradient(forces), direction) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("dims", [2, 3])
def test_the_gradient_of_the_volume_cost_matches_finite_differences(dims):
    _, waves, coefficients, direction = setting(dims)

    def cost(coefficients):
        slopes = np.array([waves.field(coefficients, slope=axis) for axis in range(dims)], float)
        logs = np.abs(np.log(np.linalg.det(slopes.T + np.eye(dims))))
        return np.mean(logs**3) / 3

    direction += coefficients
    expected = (cost(coefficients + direction / 100) - cost(coefficients - direction / 100)) * 50
    found = np.vdot(volume_gradient(waves, coefficients), direction)
    assert found == pytest.approx(expected, rel=0.01)


def test_a_missing_image_leaves_the_others_with_their_own_errors():
    rng = np.random.default_rng(0)
    contrasts = (rng.normal(size=9000) + rng.normal(0, 0.5, (3, 9000))).astype("f4")
    valid, everywhere = np.ones((3, 9000), bool), np.ones(9000, bool)
    valid[2, :1000] = False
    agreement = Agreement(None)
    for _ in range(5):
        found = agreement.errors(contrasts * valid, valid, everywhere).slopes
    pair = Agreement(None).errors(contrasts[:2], valid[:2], everywhere).slopes
    np.testing.assert_allclose(found[:2, :1000], pair[:, :1000], atol=0.05)
    assert not found[2, :1000].any()


@pytest.mark.parametrize("dims", [2, 3])
def test_folds_are_smoothed_away_and_the_rest_is_kept(dims):
    noise = np.random.default_rng(0).normal(size=(dims, *[24] * dims))
    field = ndimage.gaussian_filter(noise, (0, *[2] * dims)).astype("f4")
    field[0, *[slice(3, 6)] * dims] += 3
    assert least_determinants(field).min() < 0
    mended = unfolded(field.copy())
    assert least_determinants(mended).min() >= LEAST_VOLUME
    np.testing.assert_allclose(mended[:, 14:], field[:, 14:], atol=1e-3)


def test_a_band_that_is_a_difference_of_two_others_gets_no_local_signs():
    noise = np.random.default_rng(0).normal(size=(2, 60, 60))
    first, second = 5 * ndimage.gaussian_filter(noise, (0, 1.5, 1.5))
    bands = np.array([first, second, (first - second) / np.sqrt(2)], "f4")
    valid, blur = np.ones(bands.shape, bool), Blur((60, 60), (1.5, 1.5))
    assert np.ptp(local_signs(bands, blur)[2]) == 2
    free, fixed = (Agreement(each).errors(bands, valid, valid[0]) for each in (blur, None))
    np.testing.assert_array_equal(free.slopes, fixed.slopes)
