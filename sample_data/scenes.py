"""Generated images with known answers, for the samples, the benchmarks and the experiments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from smmseg.image import Array

Generator = np.random.Generator


def smooth_noise(rng: Generator, grid: Sequence[int], grain: float) -> Array:
    """Return a random field of unit variance that varies over about `grain` pixels."""
    spectrum = np.fft.rfftn(rng.standard_normal(tuple(grid), np.float32))
    blurred = ndimage.fourier_gaussian(spectrum, grain, n=grid[-1])
    field = np.fft.irfftn(blurred, grid, axes=range(len(grid)))
    return field / field.std()


def blobs(rng: Generator, grid: Sequence[int], classes: int, grain: float) -> Array:
    """Return labels 1..K in random, rounded patches."""
    fields = [smooth_noise(rng, grid, grain) for _ in range(classes)]
    return (np.argmax(fields, axis=0) + 1).astype(np.uint8)


def to_bytes(rng: Generator, clean: Array, noise: float) -> Array:
    """Return 8-bit values with Gaussian noise."""
    return (
        (clean + noise * rng.standard_normal(clean.shape, np.float32))
        .round()
        .clip(0, 255)
        .astype("u1")
    )


def shapes(rng: Generator, size: int = 256) -> tuple[Array, Array]:
    """Return a blurred, shaded and noisy picture of broad and thin shapes, and its three labels."""
    y, x = np.mgrid[: 1 : size * 1j, : 1 : size * 1j]
    truth = np.where(y > 0.62 + 0.06 * np.sin(9 * x), 2, 1).astype(np.uint8)
    truth[np.hypot(x - 0.27, y - 0.28) < 0.19] = 3
    truth[np.hypot(x - 0.27, y - 0.28) < 0.09] = 2
    truth[(np.hypot(x - 0.74, y - 0.28) % 0.06 < 0.018) & (np.hypot(x - 0.74, y - 0.28) < 0.21)] = 3
    truth[(y > 0.76) & (y < 0.94) & (np.abs(x - 0.5) < 0.42) & (np.sin(60 * x**1.5) > 0.3)] = 3
    light = 1.15 - 0.9 * (x - 0.65) ** 2 - 0.5 * (y - 0.4) ** 2
    return to_bytes(rng, ndimage.gaussian_filter(62.0 * truth, 1) * light, noise=10), truth


def colours(rng: Generator, grid: Sequence[int] = (160, 240)) -> tuple[Array, Array]:
    """Return a shaded, noisy RGB picture and its four labels."""
    truth = blobs(rng, grid, 4, grain=grid[0] / 16)
    palette = np.array([[40, 70, 130], [60, 140, 80], [200, 110, 70], [220, 200, 140]], np.float32)
    shade = 1 + 0.06 * smooth_noise(rng, grid, grid[0] / 8)
    return to_bytes(rng, palette[truth - 1] * shade[..., None], noise=22), truth


def head(
    rng: Generator, grid: Sequence[int] = (60, 72, 56), fill: float = 0.9
) -> tuple[Array, Array]:
    """Return a skull-stripped, T1-like volume with a bias field, and its three tissues.

    The brain spans the share `fill` of each axis.
    """
    x, y, z = np.ogrid[tuple(slice(-1 / fill, 1 / fill, size * 1j) for size in grid)]
    radius = np.sqrt(x**2 + y**2 + z**2)
    depth = radius + 0.11 * smooth_noise(rng, grid, fill * max(grid) / 36)
    truth = (3 - np.digitize(depth, [0.68, 0.97])).astype(np.uint8)
    truth[np.sqrt(((np.abs(x) - 0.14) / 0.08) ** 2 + (y / 0.36) ** 2 + (z / 0.13) ** 2) < 1] = 1
    clean = ndimage.gaussian_filter(np.array([0, 50, 120, 170], np.float32)[truth], 0.5)
    scan = to_bytes(rng, clean * np.exp(0.12 * x - 0.08 * z), noise=7).clip(1)
    return scan * (radius < 1), truth * (radius < 1)


def terrain(rng: Generator, grid: Sequence[int], bands: int) -> list[Array]:
    """Return aligned bands of a landscape, in which each land cover has a spectrum of its own."""
    roughness = [smooth_noise(rng, grid, 9) + 0.3 * smooth_noise(rng, grid, 2) for _ in range(5)]
    cover, texture = np.argmax(roughness, axis=0), smooth_noise(rng, grid, 1)
    spectra = [rng.permutation(np.linspace(50, 200, 5, dtype=np.float32)) for _ in range(bands)]
    return [ndimage.gaussian_filter(spectrum[cover], 0.8) + 6 * texture for spectrum in spectra]


@dataclass(frozen=True)
class Motion:
    """The half-widths of the uniform ranges that displacements are drawn from."""

    model: str
    degrees: float
    shift: float
    scale: float = 0
    shear: float = 0

    def draw(self, rng: Generator, centre: Array) -> Array:
        """Return a homogeneous matrix that turns about a 2-D or 3-D centre."""
        axes = len(centre)
        angles = rng.uniform(-self.degrees, self.degrees, 3) * [1, axes == 3, axes == 3]
        stretch = np.diag(1 + rng.uniform(-self.scale, self.scale, axes))
        stretch[0, 1] = rng.uniform(-self.shear, self.shear)
        linear = (
            Rotation.from_euler("zyx", angles, degrees=True).as_matrix()[:axes, :axes] @ stretch
        )
        shift = centre - linear @ centre + rng.uniform(-self.shift, self.shift, axes)
        return np.block([[linear, shift[:, None]], [np.zeros(axes), 1]])


SATELLITE = Motion("affine", degrees=5, shift=5, scale=0.05, shear=0.2)


def displaced(
    rng: Generator, bands: Sequence[Array], motion: Motion, margin: Sequence[int]
) -> tuple[list[Array], list[Array]]:
    """Move all but the first of some aligned pictures, and cut off a (row, column) margin.

    Returns:
        The pictures, and the matrices that `register` should find.
    """
    grid = np.subtract(bands[0].shape, np.multiply(2, margin))
    moves = [np.eye(3), *(motion.draw(rng, (grid[::-1] - 1) / 2) for _ in bands[1:])]
    swap = np.eye(3)[[1, 0, 2]]
    pictures = []
    for band, move in zip(bands, moves, strict=True):
        source = swap @ np.linalg.inv(move) @ swap
        source[:2, 2] += margin
        pictures.append(
            ndimage.affine_transform(band, source, 0, tuple(grid), np.float32, mode="mirror")
        )
    return pictures, moves
