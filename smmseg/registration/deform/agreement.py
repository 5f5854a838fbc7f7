"""How the images' contrasts go together: the mixture, and the errors that it finds."""

from dataclasses import dataclass, replace

import numpy as np

from smmseg.image import Array, Mask
from smmseg.mixture import Components, Mixture, Model, Pixels, expect, maximise

SCALE_FLOOR = 0.05  # Of each contrast's variance. No pair of images is trusted further.
FITTED_PIXELS = 1 << 14
MODEL = Model(scale_floor=SCALE_FLOOR)


@dataclass(frozen=True, eq=False)
class Errors:
    """The slope and the curvature of the mixture's cost by each image's contrast.

    Attributes:
        slopes: Shape (D, *grid): e, which is 0 at pixels that are not compared.
        curvatures: Shape (D,): the mean of P_dd.
    """

    slopes: Array
    curvatures: Array


class Agreement:
    """A zero-mean mixture over the contrasts of D images, which follows them as they move."""

    def __init__(self) -> None:
        self._mixture: Mixture | None = None

    def errors(self, contrasts: Array, valid: Mask, compared: Mask) -> Errors:
        """Take an EM step on contrasts of shape (D, *grid), which are 0 where not valid."""
        flat, known = contrasts.reshape(len(contrasts), -1), valid.reshape(len(valid), -1)
        places = np.flatnonzero(compared)
        sample = places[:: len(places) // FITTED_PIXELS | 1]
        mixture = self._mixture or _start(flat[:, sample])
        flat = _completed(flat, known | ~compared.ravel(), mixture.components.scales[0])
        pixels = Pixels(flat[:, sample])
        mixture = maximise(pixels, mixture, expect(pixels, mixture, MODEL), MODEL)
        components = replace(mixture.components, means=np.zeros_like(mixture.components.means))
        self._mixture = replace(mixture, components=components)
        precisions = np.linalg.inv(components.scales[0]).astype(np.float32)
        slopes = (precisions @ flat).reshape(contrasts.shape)
        slopes *= valid & compared
        return Errors(slopes, precisions.diagonal())


class AgreementWithTheRest(Agreement):
    """The same between each image and the mean of all the others, in time linear in D."""

    def errors(self, contrasts: Array, valid: Mask, compared: Mask) -> Errors:
        signs = _polarities(contrasts.reshape(len(contrasts), -1))
        signs = signs.reshape(-1, *[1] * compared.ndim)
        pairs = np.empty((2, *contrasts.shape), np.float32)
        own, rest = pairs
        np.multiply(contrasts, signs, out=own)
        np.subtract(own.sum(axis=0), own, out=rest)
        rest /= np.maximum(valid.sum(axis=0, dtype=np.float32) - 1, 1)
        rest /= np.sqrt(np.vdot(rest, rest) / np.vdot(own, own))
        found = super().errors(pairs, np.broadcast_to(True, pairs.shape), valid & compared)
        return Errors(found.slopes[0] * signs, np.full(len(contrasts), found.curvatures[0]))


def _start(points: Array) -> Mixture:
    scale = points.astype(float) @ points.T / points.shape[1] + SCALE_FLOOR * np.eye(len(points))
    return Mixture.uniform(Components(np.zeros((1, len(points))), scale[None]), 1)


def _completed(contrasts: Array, known: Mask, covariance: Array) -> Array:
    """Set the unknown of (D, N) contrasts to what the known ones predict, so that they pull on
    no image."""
    places = np.flatnonzero(~known.all(axis=0))
    if not len(places):
        return contrasts
    contrasts, codes = contrasts.copy(), (1 << np.arange(len(known))) @ known[:, places]
    for code in np.unique_counts(codes).values:
        alike = places[codes == code]
        has = known[:, alike[0]]
        weights = np.linalg.solve(covariance[has][:, has], covariance[has][:, ~has])
        contrasts[np.ix_(~has, alike)] = weights.T @ contrasts[np.ix_(has, alike)]
    return contrasts


def _polarities(contrasts: Array) -> Array:
    """Return ±1 for each of (D, N) contrasts: its sign in their first principal component."""
    contrasts = contrasts[:, :: contrasts.shape[1] // FITTED_PIXELS | 1]
    loadings = contrasts @ contrasts[np.einsum("dn,dn->d", contrasts, contrasts).argmax()]
    for _ in range(3):
        loadings = contrasts @ (np.sign(loadings) @ contrasts)
    return np.where(loadings < 0, np.float32(-1), np.float32(1))
