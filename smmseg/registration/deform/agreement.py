"""How the images' contrasts go together: the EM step, and the errors that it finds."""

from dataclasses import dataclass, replace

import numpy as np

from smmseg.image import Array, Mask
from smmseg.mixture import Components, Mixture, Model, Pixels, expect, maximise
from smmseg.registration.deform.polarity import local_signs, overall_signs
from smmseg.registration.deform.separable import Blur

SCALE_FLOOR = 0.06  # Of each contrast's variance. No image is trusted to predict another better.
FITTED_PIXELS = 1 << 14
SIGN_GAIN = 0.8  # Local signs have to shrink det Σ to this share, since any signs shrink it a bit.
SIGN_STEPS = 4  # The local signs are found anew after so many steps.


@dataclass(frozen=True, eq=False)
class Errors:
    """The slope and the curvature of the cost ½ cᵀ P c by the contrasts c.

    Attributes:
        slopes: Shape (D, *grid): e = P c, which is 0 at pixels that are not compared.
        curvatures: Shape (D,): the diagonal of P.
        coupling: Shape (D, D): the curvature by a shift of each image, up to a factor. None if
            each image answers only to the mean of the rest.
    """

    slopes: Array
    curvatures: Array
    coupling: Array | None


class Agreement:
    """A zero-mean Gaussian over the contrasts of D images, which follows them as they move."""

    def __init__(self, signs_within: Blur | None) -> None:
        """Take the neighbourhood within which signs are constant, or None if they are all over."""
        self._blur, self._steps = signs_within, 0
        self._signs: Array | None = None
        self._mixture: Mixture | None = None

    def errors(self, contrasts: Array, valid: Mask, compared: Mask) -> Errors:
        """Take an EM step on contrasts of shape (D, *grid), which are 0 where not valid."""
        places = np.flatnonzero(compared)
        sample = places[:: len(places) // FITTED_PIXELS | 1]
        if self._blur and self._steps % SIGN_STEPS == 0:
            self._signs = _helpful(local_signs(contrasts, self._blur), contrasts, sample)
        self._steps += 1
        agreeing = contrasts if self._signs is None else contrasts * self._signs
        flat, known = agreeing.reshape(len(valid), -1), (valid | ~compared).reshape(len(valid), -1)
        mixture = self._mixture or Mixture.uniform(_component(_covariance(flat[:, sample])), 1)
        flat = _completed(flat, known, mixture.components.scales[0])
        pixels, model = Pixels(flat[:, sample]), Model(scale_floor=SCALE_FLOOR)
        mixture = maximise(pixels, mixture, expect(pixels, mixture, model), model)
        covariance = mixture.components.scales[0]
        self._mixture = replace(mixture, components=_component(covariance))
        precisions = np.linalg.inv(covariance)
        slopes = (precisions.astype(np.float32) @ flat).reshape(contrasts.shape)
        slopes *= valid & compared
        if self._signs is not None:
            slopes *= self._signs
        return Errors(slopes, precisions.diagonal(), precisions * covariance)


class AgreementWithTheRest(Agreement):
    """The same between each image and the mean of all the others, in time linear in D."""

    def errors(self, contrasts: Array, valid: Mask, compared: Mask) -> Errors:
        signs, pairs = overall_signs(contrasts), np.empty((2, *contrasts.shape), np.float32)
        own, rest = pairs
        np.multiply(contrasts, signs, out=own)
        np.subtract(own.sum(axis=0), own, out=rest)
        rest /= np.maximum(valid.sum(axis=0, dtype=np.float32) - 1, 1)
        rest /= np.sqrt(np.vdot(rest, rest) / np.vdot(own, own))
        found = super().errors(pairs, np.broadcast_to(True, pairs.shape), valid & compared)
        return Errors(found.slopes[0] * signs, np.full(len(contrasts), found.curvatures[0]), None)


def _covariance(points: Array) -> Array:
    scatter = points.astype(float) @ points.T / points.shape[1]
    return np.asarray(scatter + SCALE_FLOOR * np.eye(len(points)))


def _component(covariance: Array) -> Components:
    return Components(np.zeros((1, len(covariance))), covariance[None])


def _helpful(signs: Array, contrasts: Array, sample: Array) -> Array | None:
    """Return the signs if they make the contrasts likelier.

    They do not if one band is a difference of others, which the covariance already describes.
    """
    points, flips = (each.reshape(len(each), -1)[:, sample] for each in (contrasts, signs))
    spreads = [np.linalg.det(_covariance(each)) for each in (points * flips, points)]
    return signs if spreads[0] < SIGN_GAIN * spreads[1] else None


def _completed(contrasts: Array, known: Mask, covariance: Array) -> Array:
    """Replace the unknown among (D, N) contrasts by their prediction, which pulls on no image."""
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
