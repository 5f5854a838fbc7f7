"""Student's-t and Gaussian components: their densities and their M-step."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import lgamma, log, pi, sqrt
from typing import NamedTuple

import numpy as np

from smmseg.image import Array

EMPTY = 1e-3  # A class with less weight than this, in pixels, keeps its parameters.
POOLED_PIXELS = 30  # With shrinkage, each class counts so many more at the pooled scale.
SMALLEST_SIZE = 0.02  # Of a shrunk class's variance, as a share of the pooled one.


class Moments(NamedTuple):
    """The sums that an M-step needs, with r the pixel weights and u those of equation 18.

    Attributes:
        counts: Shape (K,): Σ r.
        masses: Shape (K,): Σ r u.
        log_masses: Shape (K,): Σ r log u.
        products: Shape (K, D, D + 1): Σ r u y (x, 1)ᵀ, for the whitened residuals y.
    """

    counts: Array
    masses: Array
    log_masses: Array
    products: Array


@dataclass(frozen=True, eq=False)
class Components:
    """The parameters Θ of K components in D channels.

    Attributes:
        means: Shape (K, D): μ.
        scales: Shape (K, D, D): Σ.
        degrees_of_freedom: Shape (K,): ν. None for Gaussians.
        handicaps: Shape (K,): added to δ. They move the borders between classes of one scale.
    """

    means: Array
    scales: Array
    degrees_of_freedom: Array | None = None
    handicaps: Array | None = None

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, classes: Array | list[int]) -> "Components":
        optional = (self.degrees_of_freedom, self.handicaps)
        chosen = (None if each is None else each[classes] for each in optional)
        return Components(self.means[classes], self.scales[classes], *chosen)

    @cached_property
    def cholesky(self) -> Array:
        """Shape (K, D, D): the lower factors L of Σ = L Lᵀ."""
        return np.linalg.cholesky(self.scales)

    @cached_property
    def whitening(self) -> Array:
        """Shape (K, D, D + 1): the matrices that take (x, 1) to y = L⁻¹(x − μ)."""
        inverse = np.linalg.inv(self.cholesky)
        return np.concatenate([inverse, -inverse @ self.means[..., None]], axis=2)

    @cached_property
    def log_peaks(self) -> Array:
        """Shape (K,): the log density of each component at its mean."""
        half = self.means.shape[1] / 2
        constants = [-half * log(2 * pi)]
        if self.degrees_of_freedom is not None:
            constants = [
                lgamma(freedom / 2 + half) - lgamma(freedom / 2) - half * log(pi * freedom)
                for freedom in self.degrees_of_freedom
            ]
        return np.asarray(constants - np.log(self.cholesky.diagonal(axis1=1, axis2=2)).sum(axis=1))

    @cached_property
    def gaps(self) -> Array:
        """Shape (K, K): δ between the means, under the first component's scale."""
        whitened = self.means @ self.whitening[0, :, :-1].T
        return np.asarray(np.square(whitened[:, None] - whitened).sum(axis=-1))

    @property
    def smallest_gap(self) -> float:
        """The least δ between two different means."""
        return float(self.gaps[np.triu_indices(len(self), 1)].min())

    def at(self, values: Array) -> "Residuals":
        """Measure values of shape (D, ...) against every component."""
        return Residuals(self, values)

    def refitted(
        self,
        moments: Moments,
        scale_floor: Array | float,
        freedom_range: tuple[float, float],
        shrinkage: float = 0,
    ) -> "Components":
        """Return the components of equations 19 to 21, with the floor added to each variance.

        With any `shrinkage`, the classes share ν and the shape of Σ, and their sizes lie that
        far, from 0 to 1, towards the pooled one.
        """
        alive = np.minimum(moments.counts, moments.masses) > EMPTY
        counts, masses = (np.where(alive, sums, 1) for sums in (moments.counts, moments.masses))
        # Residuals from the old means are small, so their float32 sums do not cancel.
        shift = self.cholesky @ moments.products[..., -1:] / masses[:, None, None]
        scatter = self.cholesky @ moments.products @ (self.cholesky @ self.whitening).mT
        scatter -= masses[:, None, None] * shift * shift.mT
        scatter, gaps = scatter / counts[:, None, None], (moments.log_masses - masses) / counts
        if shrinkage:
            shares = counts * alive / max((counts * alive).sum(), EMPTY)
            pooled = np.tensordot(shares, scatter, 1)
            inverse = np.linalg.inv(pooled + scale_floor * np.eye(len(pooled)))
            sizes = np.einsum("de,ked->k", inverse, scatter).clip(0) / len(pooled)
            sizes = (counts * sizes + POOLED_PIXELS) / (counts + POOLED_PIXELS) + SMALLEST_SIZE
            scatter, gaps[:] = pooled * sizes[:, None, None] ** (1 - shrinkage), shares @ gaps
        spreads, axes = np.linalg.eigh(scatter)
        scales = (axes * spreads.clip(0)[:, None]) @ axes.mT + scale_floor * np.eye(axes.shape[1])
        freedom, scaled = self.degrees_of_freedom, alive | bool(shrinkage)
        if freedom is not None:
            roots = [
                _freedom_root(old + axes.shape[1], gap, *freedom_range)
                for old, gap in zip(freedom.tolist(), gaps.tolist(), strict=True)
            ]
            freedom = np.where(scaled, roots, freedom)
        means = self.means + alive[:, None] * shift[..., 0]
        scales = np.where(scaled[:, None, None], scales, self.scales)
        return Components(means, scales, freedom)


class Residuals:
    """Some pixels measured against every component, shared by the E-step and the M-step."""

    def __init__(self, components: Components, values: Array) -> None:
        classes, channels = components.means.shape
        self._components = components
        self._shape = (classes, *values.shape[1:])
        self._points = np.ones((channels + 1, values[0].size), np.float32)
        self._points[:-1] = values.reshape(channels, -1)
        whitening = components.whitening.reshape(-1, channels + 1).astype(np.float32)
        self._whitened = (whitening @ self._points).reshape(classes, channels, -1)
        # δ of equation 4. For t components it becomes 1 + δ/ν, which both Φ and u are made of.
        self._distances = np.einsum("kdn,kdn->kn", self._whitened, self._whitened)
        if components.handicaps is not None:
            self._distances += components.handicaps[:, None].astype(np.float32)
        if components.degrees_of_freedom is not None:
            self._freedom = components.degrees_of_freedom[:, None].astype(np.float32)
            self._distances *= 1 / self._freedom
            self._distances += 1
            self._logs = np.log(self._distances)

    def log_densities(self) -> Array:
        """Return log Φ of equation 4, with shape (K, ...)."""
        if self._components.degrees_of_freedom is None:
            densities = self._distances * -0.5
        else:
            densities = self._logs * (-0.5 * (self._freedom + self._whitened.shape[1]))
        densities += self._components.log_peaks[:, None].astype(np.float32)
        return np.reshape(densities, self._shape)

    def precisions(self) -> Array:
        """Return u of equation 18, with shape (K, ...): small for an outlier, 1 for a Gaussian."""
        if self._components.degrees_of_freedom is None:
            return np.ones(self._shape, np.float32)
        return np.reshape(self._peak_precisions() / self._distances, self._shape)

    def moments(self, weights: Array) -> Moments:
        """Return the sums of equations 19 to 21 under pixel weights r of shape (K, ...)."""
        weights = weights.reshape(self._distances.shape)
        counts, log_masses = np.vecdot(weights, self._points[-1]), np.zeros(len(weights))
        if self._components.degrees_of_freedom is not None:
            log_masses = counts * np.log(self._peak_precisions()[:, 0])
            log_masses -= np.vecdot(weights, self._logs)
            weights = weights * self.precisions().reshape(weights.shape)
        weighted = self._whitened * weights[:, None]
        products = np.vecdot(weighted[:, :, None], self._points)
        sums = counts, np.vecdot(weights, self._points[-1]), log_masses, products
        return Moments(*(part.astype(float) for part in sums))

    def _peak_precisions(self) -> Array:
        peaks: Array = 1 + self._whitened.shape[1] / self._freedom
        return peaks


@lru_cache(maxsize=1)  # Classes that share ν ask for the same root.
def _freedom_root(old_total: float, gap: float, low: float, high: float) -> float:
    """Solve equation 21 within a range, given the old ν + D and the mean of log u − u."""
    target = _log_minus_digamma(old_total / 2) - 1 - gap
    while high > low * 1.00001:
        middle = sqrt(low * high)
        low, high = (middle, high) if _log_minus_digamma(middle / 2) > target else (low, middle)
    return low


def _log_minus_digamma(x: float) -> float:
    """Return log x − ψ(x), which falls towards 0. SciPy's ψ takes longer to import than a fit."""
    step = 1e-4 * x
    return log(x) - (lgamma(x + step) - lgamma(x - step)) / (2 * step)
