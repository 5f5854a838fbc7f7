"""A smooth multiplicative bias field: the exponential of a polynomial, for each channel."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander

from smmseg.image import Array
from smmseg.mixture import Components
from smmseg.segmentation.sampling import Positions

RIDGE = 1e-3  # Holds back the terms that the mask says little about.
LOG_LIMIT = 2.0  # Outside the mask a polynomial runs away.


@dataclass(frozen=True, eq=False)
class BiasField:
    """A field on a grid, fitted at sampled positions, where its logarithm has mean 0.

    Attributes:
        grid: The shape of the grid.
        degrees: Shape (terms, axes): the Legendre degree of each term along each axis.
        terms: Shape (terms, N): each term at the positions, less its mean there.
        term_means: Shape (terms,): those means.
        coefficients: Shape (D, terms).
    """

    grid: tuple[int, ...]
    degrees: Array
    terms: Array
    term_means: Array
    coefficients: Array

    @classmethod
    def flat(cls, grid: tuple[int, ...], positions: Positions, degree: int, channels: int) -> Self:
        """Return a field of 1 everywhere, with all terms up to a total degree."""
        every = product(range(degree + 1), repeat=len(grid))
        degrees = np.array([term for term in every if 0 < sum(term) <= degree])
        factors = zip(grid, positions, degrees.T, strict=True)
        terms = np.prod([_legendre(size, along)[:, at] for size, at, along in factors], axis=0)
        means = terms.mean(axis=1)
        coefficients = np.zeros((channels, len(degrees)), np.float32)
        return cls(grid, degrees, terms - means[:, None], means, coefficients)

    def at_positions(self) -> Array:
        """Return the field with shape (D, N)."""
        return _field(self.coefficients @ self.terms)

    def on_grid(self) -> Array:
        """Return the field with shape (D, *grid)."""
        first, *others = map(_legendre, self.grid, self.degrees.T)
        face = others[0]
        for factor in others[1:]:
            face = (face[:, :, None] * factor[:, None]).reshape(len(factor), -1)
        logs = (self.coefficients[:, None] * first.T) @ face
        logs -= (self.coefficients @ self.term_means)[:, None, None]
        return _field(logs).reshape(-1, *self.grid)

    def improved(
        self, points: Array, zero: Array, components: Components, posteriors: Array
    ) -> Self:
        """Take one Fisher scoring step on the mixture's likelihood of the corrected points.

        Args:
            points: Shape (D, N): the standardised points, corrected by this field.
            zero: Shape (D, 1): where the image's own 0 lies among them.
            components: The components that `posteriors` came from.
            posteriors: Shape (K, N).
        """
        weights = posteriors * components.at(points).precisions()
        pulls = np.linalg.inv(components.scales).astype(np.float32) @ (
            points - components.means[..., None].astype(np.float32)
        )
        # The derivative of each point's log-likelihood by the log of the field there.
        scores = np.einsum("kn,kdn->dn", weights, pulls) * (points - zero) - 1
        gradients = self.terms * scores[:, None]
        information = gradients @ gradients.mT
        ridge = RIDGE * information.diagonal(axis1=1, axis2=2).mean(axis=1, keepdims=True) + 1
        information += ridge[..., None] * np.eye(len(self.terms))
        slope = gradients.sum(axis=2) - ridge * self.coefficients
        step = np.linalg.solve(information, slope[..., None])[..., 0]
        return replace(self, coefficients=self.coefficients + step / 2)


def corrected(values: Array, zero: Array, field: Array) -> Array:
    """Return standardised (D, ...) values divided by a field, about the image's own 0."""
    zero = zero.reshape(-1, *[1] * (values.ndim - 1))
    result: Array = values - zero
    result /= field
    result += zero
    return result


def _legendre(size: int, degrees: Array) -> Array:
    """Return the (terms, size) Legendre polynomials of some degrees across an axis."""
    return legvander(np.linspace(-1, 1, size), degrees.max()).T[degrees].astype(np.float32)


def _field(logs: Array) -> Array:
    return np.exp(logs.clip(-LOG_LIMIT, LOG_LIMIT, out=logs), out=logs)
