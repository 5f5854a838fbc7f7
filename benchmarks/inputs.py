"""The files that smmseg and its peers are timed on: real if there are any, else generated."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

from benchmarks import datasets
from sample_data import scenes
from sample_data.generate import write_truth
from smmseg import Image, Transform, read_image, resample, write_image, write_labels
from smmseg.image import Array

SCAN_GRID = (256, 128, 256)
SCAN_WORLD = np.diag([0.94, 1.5, 0.94, 1])


def saved(path: Path, values: Array, truth: Array, **layout: object) -> tuple[Path, Path]:
    """Write an image and its true labels beside it."""
    image, truth_path = Image.from_array(values, **layout), path.with_name(f"truth_{path.name}")
    write_image(path, image)
    write_labels(truth_path, truth, image.geometry)
    return path, truth_path


def ensemble(
    folder: Path, suffix: str, images: Sequence[Image], matrices: Sequence[Array]
) -> tuple[list[Path], Path]:
    """Write images and their true transforms into a new folder."""
    folder.mkdir()
    paths = [folder / f"{number:03}{suffix}" for number in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        write_image(path, image)
    write_truth(folder / "truth.json", [path.name for path in paths], matrices)
    return paths, folder / "truth.json"


def scan(folder: Path) -> tuple[Path, Path]:
    """Return a skull-stripped 256x128x256 scan and its tissue labels."""
    if real := datasets.scans():
        return real[0]
    values, truth = scenes.head(np.random.default_rng(0), SCAN_GRID, fill=0.62)
    return saved(folder / "scan.nii.gz", values, truth, world=SCAN_WORLD)


def photo(folder: Path) -> tuple[Path, Path]:
    """Return a 481x321 colour photo and its annotations."""
    if real := datasets.photos("val/*"):
        return real[0]
    values, truth = scenes.colours(np.random.default_rng(0), (321, 481))
    return saved(folder / "photo.png", values, truth, channel_axis=-1, colour=True)


def bands(folder: Path, noise: float = 0) -> tuple[list[Path], Path]:
    """Return six satellite bands under the registration paper's affine displacements.

    `noise` is a share of each band's standard deviation.
    """
    rng = np.random.default_rng(0)
    aligned = datasets.landsat() or scenes.terrain(rng, (352, 349), bands=6)
    moved, matrices = scenes.displaced(rng, aligned, scenes.SATELLITE, margin=(40, 50))
    images = [Image.from_array(rng.normal(band, noise * band.std()).astype("f4")) for band in moved]
    return ensemble(folder / f"bands{noise}", ".tif", images, matrices)


def volumes(folder: Path) -> tuple[list[Path], Path]:
    """Return three noisy contrasts made from one scan, moved rigidly by up to 10° and 10 mm."""
    rng, source = np.random.default_rng(0), read_image(scan(folder)[0])
    geometry, t1 = source.geometry, source.values / source.values.max()
    centre = (geometry.index_to_point @ [*np.divide(geometry.shape, 2), 1])[:3]
    moves = [np.eye(4), *(scenes.Motion("rigid", 10, 10).draw(rng, centre) for _ in range(2))]
    images = []
    for contrast, move in zip((t1, np.sin(2.8 * t1**0.6), t1**2), moves, strict=True):
        moved = resample(
            Image(contrast.astype("f4"), geometry), Transform(move).inverse(), geometry
        )
        values = np.nan_to_num(moved.values) + rng.normal(0, 0.02, moved.values.shape)
        images.append(Image(values.astype("f4"), geometry))
    return ensemble(folder / "volumes", ".nii", images, moves)


def brains(folder: Path) -> list[tuple[Path, Path]]:
    """Return two 160x192x160 brains with their labels: two people's, or one and a bent copy."""
    if real := datasets.find("warps/lpba40/S??.nii.gz")[:2]:
        return [(path, path.with_name(path.name.replace(".", "_seg.", 1))) for path in real]
    rng, grid = np.random.default_rng(0), (160, 192, 160)
    head = scenes.head(rng, grid, fill=0.8)
    bent = np.indices(grid, "f4") + [2 * scenes.smooth_noise(rng, grid, 12) for _ in grid]
    pairs = head, [ndimage.map_coordinates(part, bent, order=0) for part in head]
    return [
        saved(folder / f"brain{number}.nii.gz", values, truth, world=np.eye(4))
        for number, (values, truth) in enumerate(pairs)
    ]


def movie(folder: Path) -> tuple[Path, Path]:
    """Return 300 jittering 256x256 frames of 5 photons a pixel, and their true transforms."""
    rng, real = np.random.default_rng(0), datasets.grey("specimens/nuclei/u2os_00.png")
    light = real[0][:560:2, :560:2] if real else scenes.terrain(rng, (280, 280), bands=1)[0]
    shifts = rng.normal(0, 2, (300, 2))
    moved = [ndimage.shift(light, shift, order=1)[12:-12, 12:-12] for shift in shifts]
    frames = rng.poisson(np.multiply(moved, 5 / light.mean())).astype(np.uint16)
    path, truth = folder / "movie.tif", folder / "movie.json"
    tifffile.imwrite(path, frames, imagej=True, metadata={"axes": "TYX"})
    write_image(folder / "frame.tif", Image.from_array(frames[0]))
    matrices = [np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) for y, x in shifts - shifts[0]]
    write_truth(truth, ["frame.tif"] * len(frames), matrices)
    return path, truth
