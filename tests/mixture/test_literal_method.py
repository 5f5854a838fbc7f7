"""One iteration of the engine against plain loops over the paper's equations."""

from itertools import product

import numpy as np
import pytest
from scipy import optimize, special, stats

from smmseg.mixture import (
    Components,
    Fit,
    MarkovField,
    Mixture,
    Model,
    Pixels,
    Template,
    Window,
    expect,
    maximise,
)
from smmseg.mixture import pixels as slabs

BETA, Q = 12, 5


def naive_iteration(x, valid, components, priors, power):
    """Return z, the next means, scales, freedoms and priors, and equation 14 per pixel."""
    classes, channels = components.means.shape
    sites = [i for i in np.ndindex(valid.shape) if valid[i]]
    near = {i: [m for m in sites if np.abs(np.subtract(i, m)).max() <= Q // 2] for i in sites}
    weight = {}
    for i in sites:  # 6 and 7
        omega = [
            np.exp(-np.sum(np.subtract(i, m) ** 2) / (2 * ((Q - 1) / 4) ** 2)) for m in near[i]
        ]
        weight |= {(i, m): w / sum(omega) for m, w in zip(near[i], omega, strict=True)}

    z, u, phi, factors = (np.zeros(priors.shape) for _ in range(4))
    for j in range(classes):
        mu, sigma, v = components.means[j], components.scales[j], components.degrees_of_freedom[j]
        density = stats.multivariate_t(mu, sigma, v)
        for i in sites:
            phi[j][i] = density.pdf(x[:, *i])  # 4
            delta = (x[:, *i] - mu) @ np.linalg.solve(sigma, x[:, *i] - mu)
            u[j][i] = (v + channels) / (v + delta)  # 18
        for i in sites:  # 5
            if power:
                pooled = sum(weight[i, m] * phi[j][m] ** power for m in near[i]) ** (1 / power)
            else:
                pooled = np.prod([phi[j][m] ** weight[i, m] for m in near[i]])
            z[j][i] = priors[j][i] * pooled
    data_term = np.log(z.sum(axis=0)[valid]).sum()
    z[:, valid] /= z[:, valid].sum(axis=0)  # 17
    for j, i in product(range(classes), sites):  # 12
        votes = sum(z[j][m] + priors[j][m] for m in near[i])
        factors[j][i] = np.exp(BETA / (2 * len(near[i])) * votes)
    next_priors = (z + factors) / (1 + factors.sum(axis=0))  # 23
    objective = data_term + (factors[:, valid] * np.log(next_priors[:, valid])).sum()  # 14

    means, scales, freedoms = [], [], []
    for j in range(classes):
        terms = [(z[j][i] * w, u[j][m], x[:, *m]) for (i, m), w in weight.items()]
        mu = sum(r * u * x for r, u, x in terms) / sum(r * u for r, u, _ in terms)  # 19
        means.append(mu)
        scales.append(sum(r * u * np.outer(x - mu, x - mu) for r, u, x in terms) / z[j].sum())  # 20
        half = (components.degrees_of_freedom[j] + channels) / 2
        rest = 1 - np.log(half) + special.digamma(half)
        rest += sum(r * (np.log(u) - u) for r, u, _ in terms) / z[j].sum()
        freedoms.append(  # 21
            optimize.brentq(
                lambda v, c: np.log(v / 2) - special.digamma(v / 2) + c, 0.1, 1e3, (rest,)
            )
        )
    return z, means, scales, freedoms, next_priors, objective / len(sites)


@pytest.mark.parametrize(
    ("grid", "channels", "power"),
    [((17, 6), 1, 1), ((17, 3), 3, 1), ((9, 7), 2, 0), ((8, 7), 1, -1), ((5, 4, 4), 1, 2)],
)
def test_one_iteration_equals_the_equations(grid, channels, power, monkeypatch):
    monkeypatch.setattr(slabs, "SLAB_VALUES", 1)  # Tall grids are then cut into slabs.
    rng = np.random.default_rng(0)
    x = rng.normal(size=(channels, *grid)).astype(np.float32)
    valid = rng.random(grid) < 0.8
    roots = rng.normal(size=(3, channels, channels))
    components = Components(
        rng.normal(size=(3, channels)), roots @ roots.mT + np.eye(channels), np.array([3.0, 8, 20])
    )
    priors = np.moveaxis(rng.dirichlet([1, 1, 1], grid), -1, 0).astype(np.float32)
    model = Model(
        MarkovField(Window.box([Q // 2] * len(grid)), BETA),
        Template(Window.gaussian([(Q - 1) / 4] * len(grid), Q // 2), power),
        scale_floor=0,
    )
    pixels, mixture = Pixels(x, valid), Mixture(components, priors)

    expectation = expect(pixels, mixture, model)
    after = maximise(pixels, mixture, expectation, model)

    z, means, scales, freedoms, next_priors, objective = naive_iteration(
        x.astype(float), valid, components, priors.astype(float), power
    )
    np.testing.assert_allclose(expectation.posteriors, z, atol=1e-5)
    np.testing.assert_allclose(after.components.means, means, atol=1e-5)
    np.testing.assert_allclose(after.components.scales, scales, atol=2e-5)
    np.testing.assert_allclose(after.components.degrees_of_freedom, freedoms, rtol=1e-3)
    np.testing.assert_allclose(after.priors[:, valid], next_priors[:, valid], atol=1e-5)
    fitted = Fit(mixture, expectation, (), converged=False)
    assert fitted.objective(pixels, model) == pytest.approx(objective, rel=1e-4)
