"""The motion step: one Newton step for all images at once on ½ Σ z (y − μ)ᵀ Σ⁻¹ (y − μ)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from smmseg.image import Array
from smmseg.mixture import Components


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """The cost's derivatives by the M motion parameters of each of D images.

    With g_id the Jacobian of image d at point i, e_i = Σ_k z_ik Σ_k⁻¹ (y_i − μ_k) and
    P_i = Σ_k z_ik Σ_k⁻¹:

    Attributes:
        gradient: Shape (D, M): b[d] = Σ_i e_i[d] g_id.
        hessian: Shape (D, M, D, M): Gauss–Newton's H[d, d′] = Σ_i P_i[d, d′] g_id g_id′ᵀ.
        forces: Shape (D, N): e.
    """

    gradient: Array
    hessian: Array
    forces: Array

    @classmethod
    def of(cls, values: Array, jacobians: Array, posteriors: Array, components: Components) -> Self:
        """Sum over the points, given y (D, ...), g (D, M, N) and z (K, ...)."""
        images, parameters, count = jacobians.shape
        weights = posteriors.reshape(-1, count)
        inverses = np.linalg.inv(components.scales).astype(np.float32)
        precisions = (inverses.reshape(len(weights), -1).T @ weights).reshape(images, images, count)
        forces = np.einsum("den,en->dn", precisions, values.reshape(images, count))
        forces -= np.einsum("kde,ke->dk", inverses, components.means.astype(np.float32)) @ weights
        gradient = np.vecdot(jacobians, forces[:, None]).astype(float)
        hessian = np.empty((images, parameters, images, parameters))
        for row in range(images):
            for column in range(row + 1):
                terms = jacobians[row] * precisions[row, column]
                block = np.vecdot(terms[:, None], jacobians[column])
                hessian[row, :, column], hessian[column, :, row] = block, block.T
        return cls(gradient, hessian, forces)

    def steps(self, damping: float) -> Array:
        """Return the (D, M) steps that sum to zero, so that no image is privileged.

        Noise inflates the diagonal blocks of H, which shortens Gauss–Newton's steps. Moving every
        image alike changes nothing, so a block row of the true Hessian sums to zero, and what it
        sums to here is taken off. No curvature falls below `damping` times Gauss–Newton's.
        """
        images, parameters = self.gradient.shape
        rows, excess = self.hessian.sum(axis=2), np.zeros_like(self.hessian)
        excess[range(images), :, range(images)] = (rows + rows.mT) / 2
        size = self.gradient.size
        basis = np.kron(np.eye(images)[:, 1:] - 1 / images, np.eye(parameters))
        plain = basis.T @ self.hessian.reshape(size, size) @ basis
        curvatures, axes = np.linalg.eigh(plain)
        basis = basis @ axes / np.sqrt(np.maximum(curvatures, 1e-6 * curvatures[-1] + 1e-30))
        lost, axes = np.linalg.eigh(basis.T @ excess.reshape(size, size) @ basis)
        basis = basis @ axes  # In this basis H is the identity, and the excess is diagonal.
        steps = basis @ (self.gradient.ravel() @ basis / np.maximum(1 - lost, damping))
        return np.asarray(-steps.reshape(images, parameters))

    def curvatures(self) -> Array:
        """Return each image's (M, M) Hessian without its noise: what the others confirm of it."""
        return np.asarray(np.einsum("dmdn->dmn", self.hessian) - self.hessian.sum(axis=2))

    def standard_error(self, shifts: Array) -> float:
        """Return that of a shift with these (D, dims, N) Jacobians, were points independent."""
        terms, dims = shifts * self.forces[:, None], shifts.shape[1]
        curvature = self.curvatures()[:, range(dims), range(dims)].mean()
        return float(np.sqrt(np.vecdot(terms, terms).mean()) / max(curvature, 1e-30))
