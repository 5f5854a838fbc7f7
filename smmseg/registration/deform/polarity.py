"""Where an edge that is bright in one image is dark in another.

Between T1 and T2 scans, or red and infrared bands, that changes from place to place. Each
neighbourhood is taken to have one pattern of signs, from a mixture whose proportions are learnt.
"""

from itertools import combinations, product

import numpy as np

from smmseg.image import Array
from smmseg.registration.deform.separable import Blur

CONFIDENCE = 4.0  # Half the log odds for a sign, at a local correlation of 1.
EM_STEPS = 20
FITTED_POINTS = 1 << 12
RARE = 0.05  # A pattern with less than this share of the commonest one's proportion is dropped.
FAINT = 0.2  # A local variance of contrast, or a share of the mean product, that says little.
MIXED = 0.013  # The mean cubed correlation of the rarer sign, above which signs are mixed.


def overall_signs(contrasts: Array) -> Array:
    """Return ±1 for each of (D, *grid) contrasts, shape (D, 1, ...), that makes most agree."""
    points = _sample(contrasts)
    loadings = points @ points[np.vecdot(points, points).argmax()]
    for _ in range(3):
        loadings = points @ (np.sign(loadings) @ points)
    signs = np.where(loadings < 0, np.float32(-1), np.float32(1))
    return signs.reshape(-1, *[1] * (contrasts.ndim - 1))


def signs_are_mixed(contrasts: Array, blur: Blur) -> bool:
    """Return whether any image goes clearly with the rest in places and against them in others."""
    own = contrasts * overall_signs(contrasts)
    rest = (own.sum(axis=0) - own) / (len(own) - 1)
    products, first, second = (
        blur.mean(part).reshape(len(own), -1) for part in (own * rest, own**2, rest**2)
    )
    cubes = (products / np.sqrt(first * second + FAINT**2)) ** 3
    rarer = np.minimum(cubes.clip(0).sum(axis=1), (-cubes).clip(0).sum(axis=1))
    textured = np.count_nonzero(first * second > FAINT**2, axis=1)
    return bool(np.any(rarer > MIXED * np.maximum(textured, 1)))


def local_signs(contrasts: Array, blur: Blur) -> Array:
    """Return the ±1 that make (D, *grid) contrasts agree around each pixel."""
    images = len(contrasts)
    first, second = np.transpose([*combinations(range(images), 2)])
    pairs = zip(first, second, strict=True)
    local = np.array([blur.mean(contrasts[a] * contrasts[b]) for a, b in pairs])
    products = local.reshape(len(local), -1) * (CONFIDENCE / (images - 1))
    patterns = np.array([(1, *signs) for signs in product((1, -1), repeat=images - 1)], np.float32)
    agreements = patterns[:, first] * patterns[:, second]
    strengths = np.abs(products).sum(axis=0)
    shares = _proportions(agreements @ _sample(products[:, strengths >= FAINT * strengths.mean()]))
    common = np.flatnonzero(shares > RARE * shares.max())
    best = (agreements[common] @ products + np.log(shares[common, None])).argmax(axis=0)
    return blur.nearest(patterns[common].T[:, best].reshape(-1, *local.shape[1:]))


def _proportions(log_densities: Array) -> Array:
    """Return the proportions of K fixed components, by EM on their (K, N) log densities."""
    densities = np.exp(np.maximum(log_densities - log_densities.max(axis=0), -30), dtype=float)
    shares = np.full(len(densities), 1 / len(densities))
    for _ in range(EM_STEPS):
        shares *= densities @ (1 / (shares @ densities)) / densities.shape[1]
    return shares


def _sample(fields: Array) -> Array:
    flat = fields.reshape(len(fields), -1)
    return flat[:, :: flat.shape[1] // FITTED_POINTS | 1]
