"""Time every command and option on small and large inputs: `python -m benchmarks.breadth`.

Give words to run only the cases whose names hold them all.
"""

import shutil
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import rasterio
import tifffile
from scipy import ndimage

from benchmarks import inputs
from benchmarks.measure import SMMSEG, Command, in_turns
from benchmarks.tables import markdown
from sample_data import scenes
from smmseg import Image, read_image

SCRATCH = TemporaryDirectory()
FOLDER = Path(SCRATCH.name)


def seeded() -> np.random.Generator:
    return np.random.default_rng(0)


@cache
def grey(side: int, classes: int = 3) -> Path:
    truth = scenes.blobs(seeded(), (side, side), classes, grain=12)
    values = scenes.to_bytes(seeded(), truth * np.float32(240 / classes) - 20, 60 / classes)
    return inputs.saved(FOLDER / f"grey{side}_{classes}.png", values, truth)[0]


@cache
def colour(height: int, width: int) -> Path:
    picture = scenes.colours(seeded(), (height, width))
    return inputs.saved(FOLDER / f"colour{height}.png", *picture, channel_axis=-1, colour=True)[0]


@cache
def volume(side: int) -> Path:
    values, truth = (
        np.kron(v, np.ones((side // 128,) * 3, "u1")) for v in scenes.head(seeded(), (128,) * 3)
    )
    noisy = np.where(truth > 0, values + seeded().integers(0, 12, values.shape, "u1"), 0)
    world = np.diag([160 / side] * 3 + [1])
    return inputs.saved(FOLDER / f"head{side}.nii.gz", noisy, truth, world=world)[0]


@cache
def scene(side: int) -> Path:
    """Return a tiled GeoTIFF, written without ever being held."""
    path, piece = FOLDER / f"scene{side}.tif", read_image(grey(1000)).values[0]
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
    with rasterio.open(
        path, "w", "GTiff", side, side, 1, dtype="uint8", tiled=True, **place
    ) as file:
        for top in range(0, side, 1000):
            rows = np.tile(piece, (1, side // 1000 + 1))[: side - top, :side]
            file.write(rows, 1, window=((top, top + len(rows)), (0, side)))
    return path


def copies(picture: Path, count: int) -> Path:
    folder = Path(mkdtemp(dir=FOLDER))
    for number in range(count):
        shutil.copy(picture, folder / f"{number}.png")
    return folder


def photos(count: int) -> Path:
    return copies(colour(321, 481), count)


def label_maps(count: int) -> Path:
    return copies(truth_of(colour(321, 481)), count)


@cache
def bands(side: int) -> list[Path]:
    aligned = scenes.terrain(seeded(), (side + 80,) * 2, bands=3)
    moved, matrices = scenes.displaced(
        seeded(), aligned, scenes.Motion("affine", 2, 10, 0.02), (40, 40)
    )
    images = [Image.from_array((100 * band).astype("u2")) for band in moved]
    return inputs.ensemble(FOLDER / f"bands{side}", ".tif", images, matrices)[0]


@cache
def drifting(frames: int) -> Path:
    rng, path = seeded(), FOLDER / f"drifting{frames}.tif"
    scene = scenes.terrain(rng, (256 + 2 * frames, 320), bands=1)[0]
    offsets = np.cumsum(rng.normal([1.5, 0], [0.3, 0.5], (frames, 2)), axis=0) + np.array([0, 32])
    views = [ndimage.affine_transform(scene, np.eye(2), at, (256, 256), order=1) for at in offsets]
    tifffile.imwrite(
        path, scenes.to_bytes(rng, np.array(views), 8), imagej=True, metadata={"axes": "TYX"}
    )
    return path


def truth_of(image: Path) -> Path:
    return image.with_name(f"truth_{image.name}")


def affine(side: int) -> Command:
    return [*bands(side), "--model", "affine"]


def registered(side: int) -> Path:
    output = FOLDER / f"registered{side}"
    in_turns([[SMMSEG, "register", *affine(side), "--transforms-only", "-o", output]], rounds=1)
    return output / "transforms.json"


BRAIN = "--config brain"
METHODS = [f"-k 3 --method {name}" for name in ("gmm", "smm", "acap", "scgmm")]
BAND_OPTIONS = ["", "--scatter --itk --crop", "--method nmi", "--config paper"]

# The command, a name for its inputs, a function that makes them, and the options to time.
CASES: list[tuple[str, str, Callable[[], Command], list[str]]] = [
    ("segment", "grey, 1 MP", lambda: [grey(1000)], ["-k 3", "-k 3 --config paper", *METHODS]),
    ("segment", "grey, 1 MP", lambda: [grey(1000, 16)], ["-k 16"]),
    ("segment", "grey, 10 MP", lambda: [grey(3163)], ["-k 3"]),
    ("segment", "GeoTIFF, 40 MP", lambda: [scene(6325)], ["-k 3"]),
    ("segment", "GeoTIFF, 400 MP", lambda: [scene(20_000)], ["-k 3"]),
    ("segment", "photo", lambda: [colour(321, 481)], ["-k auto", "--config berkeley"]),
    ("segment", "photo, 12 MP", lambda: [colour(3000, 4000)], ["-k 4", "--config berkeley"]),
    ("segment", "10 photos", lambda: [photos(10)], ["-k 4", "-k 4 --same-classes"]),
    ("segment", "100 photos", lambda: [photos(100)], ["-k 4", "-k 4 --jobs 1"]),
    ("segment", "256³", lambda: [volume(256)], [BRAIN, f"{BRAIN} --fractions --bias-field"]),
    (
        "segment",
        "256³ and an atlas",
        lambda: [volume(256), "--atlas", truth_of(volume(256))],
        [BRAIN],
    ),
    ("segment", "512³", lambda: [volume(512)], ["-k 3"]),
    ("register", "3 bands, 400²", lambda: affine(400), BAND_OPTIONS),
    ("register", "3 bands, 4000²", lambda: affine(4000), [""]),
    ("register", "20 drifting frames", lambda: [drifting(20)], [""]),
    ("register", "200 drifting frames", lambda: [drifting(200)], [""]),
    ("apply", "one band, 4000²", lambda: [registered(4000), bands(4000)[1]], [""]),
    ("evaluate", "512³ labels", lambda: [truth_of(volume(512))] * 2, [""]),
    ("evaluate", "100 label maps", lambda: [label_maps(100), label_maps(100)], [""]),
]


def main() -> None:
    rows = []
    for command, title, make, variants in CASES:
        output = [] if command == "evaluate" else ["-o", FOLDER / "out"]
        for options in variants:
            name = f"{title}, `{options}`" if options else title
            if all(word in name for word in sys.argv[1:]):
                [cost] = in_turns([[SMMSEG, command, *make(), *options.split(), *output]], rounds=1)
                shutil.rmtree(FOLDER / "out", ignore_errors=True)
                rows.append([f"`{command}`", name, cost.seconds, round(cost.megabytes)])
                print(name, file=sys.stderr)
    print(markdown(["Command", "Input and options", "Seconds", "Peak MB"], rows, ".2f"))


if __name__ == "__main__":
    with SCRATCH:
        main()
