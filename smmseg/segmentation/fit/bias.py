"""A smooth multiplicative bias field: the exponential of a polynomial, for each channel."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander

from smmseg.image import Array
from smmseg.mixture import Components
from smmseg.segmentation.prepare.sampling import Positions

RIDGE = 0.1  # Holds back the terms that the data says least about.
LOG_LIMIT = 2.0  # Outside the mask a polynomial runs away.


@dataclass(frozen=True, eq=False)
class BiasField:
    """A field on a grid, fitted at sampled positions, where its logarithm has mean 0.

    Attributes:
        grid: The shape of the grid.
        zero: Shape (D, 1): where the image's own 0 lies among its standardised values.
        degrees: Shape (P, axes): the Legendre degree of each polynomial along each axis.
        basis: Shape (T, P): the terms of the field, as sums of those polynomials.
        terms: Shape (T, N): the terms at the positions.
        coefficients: Shape (D, T).
    """

    grid: tuple[int, ...]
    zero: Array
    degrees: Array
    basis: Array
    terms: Array
    coefficients: Array

    @classmethod
    def flat(
        cls, grid: tuple[int, ...], positions: Positions, zero: Array, degree: int, radial: bool
    ) -> Self:
        """Return a field of 1 everywhere, free up to a total degree.

        Unless `radial`, it is kept uncorrelated with the distance from the positions' middle.
        """
        every = product(range(degree + 1), repeat=len(grid))
        degrees = np.array([term for term in every if sum(term) <= degree])
        factors = zip(grid, positions, degrees.T, strict=True)
        polynomials = np.prod([_legendre(size, of)[:, at] for size, at, of in factors], axis=0)
        excluded = [np.ones(len(positions[0]))]
        if not radial and degree > 1:
            offsets = np.array([at - at.mean() for at in positions])
            excluded.append((offsets * (np.linalg.pinv(np.cov(offsets)) @ offsets)).sum(axis=0))
        null_space = np.linalg.svd(np.array(excluded) @ polynomials.T)[2][len(excluded) :]
        basis = null_space.astype(np.float32)
        coefficients = np.zeros((len(zero), len(basis)), np.float32)
        return cls(grid, zero, degrees, basis, basis @ polynomials, coefficients)

    def at_positions(self) -> Array:
        """Return the field with shape (D, N)."""
        return _field(self.coefficients @ self.terms)

    def on_grid(self) -> Array:
        """Return the field with shape (D, *grid)."""
        first, *others = map(_legendre, self.grid, self.degrees.T)
        face = others[0]
        for factor in others[1:]:
            face = (face[:, :, None] * factor[:, None]).reshape(len(factor), -1)
        logs = ((self.coefficients @ self.basis)[:, None] * first.T) @ face
        return _field(logs).reshape(-1, *self.grid)

    def removed(self, values: Array, field: Array) -> Array:
        """Return standardised (D, ...) values divided by the field there."""
        result: Array = values.reshape(len(values), -1) - self.zero
        result /= field.reshape(result.shape)
        result += self.zero
        return result.reshape(values.shape)

    def improved(self, points: Array, components: Components, posteriors: Array) -> Self:
        """Take half a Fisher scoring step on a Gaussian mixture's likelihood.

        Args:
            points: Shape (D, N): the standardised points, with this field removed.
            components: The Gaussians that `posteriors` came from.
            posteriors: Shape (K, N).
        """
        pulls = np.linalg.inv(components.scales).astype(np.float32) @ (
            points - components.means[..., None].astype(np.float32)
        )
        # The derivative of each point's log-likelihood by the log of the field there.
        scores = np.einsum("kn,kdn->dn", posteriors, pulls) * (points - self.zero) - 1
        gradients = self.terms * scores[:, None]
        information = gradients @ gradients.mT
        ridge = RIDGE * information.diagonal(axis1=1, axis2=2).mean(axis=1, keepdims=True) + 1
        information += ridge[..., None] * np.eye(len(self.terms))
        slope = gradients.sum(axis=2) - ridge * self.coefficients
        step = np.linalg.solve(information, slope[..., None])[..., 0]
        return replace(self, coefficients=self.coefficients + step / 2)


def _legendre(size: int, degrees: Array) -> Array:
    """Return the (terms, size) Legendre polynomials of some degrees across an axis."""
    return legvander(np.linspace(-1, 1, size), degrees.max()).T[degrees].astype(np.float32)


def _field(logs: Array) -> Array:
    return np.exp(logs.clip(-LOG_LIMIT, LOG_LIMIT, out=logs), out=logs)
