import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from sklearn.mixture import GaussianMixture

from smmseg.mixture import (
    Components,
    Mixture,
    Model,
    Pixels,
    Template,
    Window,
    expect,
    fit,
    fuzzy_c_means,
    quantile_centres,
)


def blobs(seed=0, freedom=np.inf):
    rng = np.random.default_rng(seed)
    centres = np.repeat([[-2.0, 0], [0, 2], [2, -1]], [500, 900, 1600], axis=0)
    noise = stats.multivariate_t([0, 0], [[0.4, 0.1], [0.1, 0.3]], freedom, seed=rng)
    return np.ascontiguousarray((centres + noise.rvs(len(centres))).T, np.float32)


def started(points, freedom=None):
    first = fuzzy_c_means(points, quantile_centres(points, 3), 1e-6)
    freedoms = None if freedom is None else np.full(3, float(freedom))
    return Mixture.uniform(Components(first.means, first.scales, freedoms), axes=1)


@given(st.integers(0, 1000), st.integers(1, 6), st.floats(1, 200))
def test_densities_equal_scipys(seed, channels, freedom):
    rng = np.random.default_rng(seed)
    root, mean = rng.normal(size=(channels, channels)), rng.normal(size=channels)
    scale = root @ root.T + 0.1 * np.eye(channels)
    points = rng.normal(0, 3, (channels, 20)).astype(np.float32)
    student = Components(mean[None], scale[None], np.array([freedom])).at(points)
    gaussian = Components(mean[None], scale[None]).at(points)
    expected = stats.multivariate_t(mean, scale, freedom).logpdf(points.T)
    np.testing.assert_allclose(student.log_densities()[0], expected, rtol=1e-4, atol=1e-4)
    expected = stats.multivariate_normal(mean, scale).logpdf(points.T)
    np.testing.assert_allclose(gaussian.log_densities()[0], expected, rtol=1e-4, atol=1e-4)


@given(st.lists(st.tuples(st.integers(1, 7), st.integers(0, 3)), min_size=1, max_size=3))
def test_a_window_sum_is_a_correlation_with_zero_padding(axes):
    field = np.random.default_rng(0).random((2, *(size for size, _ in axes)), np.float32)
    window = Window(tuple((0.5, 0.25, 1.0)[:radius] for _, radius in axes), centre=False)
    expected = field
    for axis, taps in enumerate(window.taps, start=1):
        expected = ndimage.correlate1d(expected, [*taps[::-1], 1, *taps], axis, mode="constant")
    np.testing.assert_allclose(window.sum(field), expected - field, atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_gmm_equals_scikit_learns():
    points = blobs()
    first = started(points)
    ours = fit(Pixels(points), first, Model(), max_iterations=11, tolerance=0)
    theirs = GaussianMixture(
        3,
        max_iter=10,
        tol=0,
        weights_init=np.full(3, 1 / 3),
        means_init=first.components.means,
        precisions_init=np.linalg.inv(first.components.scales),
    ).fit(data := points.T.astype(float))
    np.testing.assert_allclose(ours.mixture.components.means, theirs.means_, atol=1e-4)
    np.testing.assert_allclose(ours.mixture.components.scales, theirs.covariances_, atol=1e-4)
    np.testing.assert_allclose(ours.expectation.posteriors.T, theirs.predict_proba(data), atol=1e-4)
    assert ours.log_likelihoods[-1] == pytest.approx(theirs.score(data), abs=1e-5)


@pytest.mark.parametrize("freedom", [None, 10])
def test_the_likelihood_of_a_plain_mixture_never_falls(freedom):
    points = blobs(freedom=4)
    result = fit(Pixels(points), started(points, freedom), Model(), max_iterations=30, tolerance=0)
    assert np.diff(result.log_likelihoods).min() > -1e-6


def test_degrees_of_freedom_are_recovered():
    points = blobs(freedom=4)
    result = fit(Pixels(points), started(points, 10), Model(), max_iterations=200, tolerance=0)
    np.testing.assert_allclose(result.mixture.components.degrees_of_freedom, 4, rtol=0.3)


def test_a_class_that_empties_keeps_its_parameters():
    far = Components(np.array([[0.0, 0], [500, 500]]), np.array([np.eye(2)] * 2))
    result = fit(Pixels(blobs()), Mixture.uniform(far, 1), Model(), max_iterations=5, tolerance=0)
    assert result.mixture.components.means[1].tolist() == [500, 500]
    assert np.isfinite(result.expectation.posteriors).all()


@pytest.mark.parametrize("power", [1, 4, -1])
def test_a_patch_of_outliers_still_has_posteriors(power):
    values = np.zeros((1, 12, 12), np.float32)
    values[:, 2:10, 2:10] = 1000
    components = Components(np.array([[0.0], [1]]), np.full((2, 1, 1), 0.01))
    model = Model(template=Template(Window.gaussian([1, 1], 2), power))
    posteriors = expect(Pixels(values), Mixture.uniform(components, 2), model).posteriors
    np.testing.assert_allclose(posteriors.sum(axis=0), 1, rtol=1e-5)
