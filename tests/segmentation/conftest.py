import numpy as np
import pytest
from scipy import ndimage


@pytest.fixture(scope="session")
def phantom():
    """Make (image, truth): blobs of labels 1..K, 50 grey levels apart, with Gaussian noise."""

    def make(classes=3, grid=(96, 80), noise=12, grain=5, seed=0):
        rng = np.random.default_rng(seed)
        fields = ndimage.gaussian_filter(
            rng.normal(size=(classes, *grid)), (0, *[grain] * len(grid))
        )
        truth = fields.argmax(axis=0) + 1
        return 50 * truth + rng.normal(0, noise, grid), truth

    return make
