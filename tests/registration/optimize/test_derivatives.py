"""Every derivative that a fit relies on, against finite differences."""

from typing import get_args

import numpy as np
import pytest
from scipy import ndimage
from scipy.linalg import expm

from smmseg.mixture import Components
from smmseg.registration.optimize.newton import NormalEquations
from smmseg.registration.optimize.nmi import nmi
from smmseg.registration.pyramid.levels import Pyramid
from smmseg.settings.registration import MotionModel
from smmseg.transforms.matrices import exponential
from smmseg.transforms.motion import Motion, generators
from smmseg.transforms.spline import spline
from tests.fixtures.planted import ensemble, random_move

MODELS = get_args(MotionModel)


@pytest.mark.parametrize("shape", [(9, 11), (7, 8, 9)])
def test_the_spline_is_scipys(shape):
    rng = np.random.default_rng(0)
    values = rng.random(shape).astype(np.float32)
    indices = rng.uniform(1, np.array(shape) - 2, (5000, len(shape))).T
    expected = ndimage.map_coordinates(values, indices, prefilter=False)
    np.testing.assert_allclose(spline(values, indices)[0], expected, atol=1e-6)


@pytest.mark.parametrize("dims", [2, 3])
def test_the_exponential_is_scipys(dims):
    basis = generators("affine", dims)
    matrix = np.tensordot(np.random.default_rng(0).normal(0, 2, len(basis)), basis, 1)
    np.testing.assert_allclose(exponential(matrix), expm(matrix), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("shape", [(24, 28), (20, 22, 24)])
def test_jacobians_match_finite_differences(model, shape):
    dims = len(shape)
    space = np.diag([*(1.0, 1.5, 0.8)[:dims], 1])
    level = Pyramid(ensemble(shape=shape, count=1)[0][0], space).finest
    pose = random_move("affine", shape, 3).matrix
    points = np.random.default_rng(0).uniform(6, 12, (dims, 50))
    motion = Motion.at(points, model)
    jacobian = motion.jacobian(level.sample(pose, points)[1])
    for row, step in zip(jacobian, 0.01 * np.eye(len(jacobian)), strict=True):
        ahead, behind = (level.sample(pose @ motion.matrices(s), points)[0] for s in (step, -step))
        np.testing.assert_allclose(row, (ahead - behind) / 0.02, atol=2e-3 * np.abs(row).max())


def test_the_normal_equations_differentiate_the_cost():
    rng = np.random.default_rng(0)
    values, jacobians = rng.normal(size=(3, 200)), rng.normal(size=(3, 2, 200))
    posteriors, roots = rng.dirichlet(np.ones(4), 200).T, rng.normal(size=(4, 3, 3))
    components = Components(rng.normal(size=(4, 3)), roots @ roots.mT + np.eye(3))

    def cost(steps):
        moved = values + np.einsum("dm,dmn->dn", steps, jacobians)
        residuals = moved - components.means[..., None]
        distances = (residuals * np.linalg.solve(components.scales, residuals)).sum(axis=1)
        return (posteriors * distances).sum() / 2

    equations = NormalEquations.of(values, jacobians, posteriors, components)
    for step in rng.normal(size=(8, 3, 2)):
        slope, bend = (cost(step) - cost(-step)) / 2, cost(step) + cost(-step) - 2 * cost(0 * step)
        assert np.vdot(equations.gradient, step) == pytest.approx(slope, rel=1e-4)
        assert np.einsum("dm,dmen,en", step, equations.hessian, step) == pytest.approx(bend, 1e-4)
    steps = equations.steps(damping=1)
    np.testing.assert_allclose(steps.sum(axis=0), 0, atol=1e-12)
    assert cost(steps) < cost(0 * steps)


def test_the_gradient_of_nmi_matches_finite_differences():
    rng = np.random.default_rng(0)
    fixed = rng.normal(size=4000)
    moving = np.sin(2 * fixed) + rng.normal(0, 0.3, 4000)
    push = np.where(np.abs(moving) < 1, fixed, 0) * 1e-3  # The histogram's range stays put.
    slope = (nmi(fixed, moving + push)[0] - nmi(fixed, moving - push)[0]) / 2
    assert nmi(fixed, moving)[1] @ push == pytest.approx(slope, rel=1e-2)
