"""Time every command and option on small and large inputs: `python -m benchmarks.breadth`.

Give words to run only the cases whose names hold them all.
"""

import shutil
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import tifffile
from scipy import ndimage

from benchmarks import inputs
from benchmarks.measure import SMMSEG, Command, in_turns
from benchmarks.tables import markdown
from sample_data import scenes
from smmseg import Image

Case = Callable[[], Command]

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
    return inputs.saved(FOLDER / f"colour{height}.png", *picture, channel_axis=-1)[0]


@cache
def volume(side: int) -> Path:
    values, truth = (
        np.kron(v, np.ones((side // 128,) * 3, "u1")) for v in scenes.head(seeded(), (128,) * 3)
    )
    noisy = np.where(truth > 0, values + seeded().integers(0, 12, values.shape, "u1"), 0)
    return inputs.saved(FOLDER / f"head{side}.nii.gz", noisy, truth, world=np.eye(4))[0]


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


def segmenting(image: Path, options: str) -> Command:
    return ["segment", image, *options.split()]


def atlas(side: int) -> Command:
    return ["--atlas", truth_of(volume(side))]


def registering(side: int, options: str = "") -> Command:
    return ["register", *bands(side), "--model", "affine", *options.split()]


def applying(side: int) -> Command:
    output = FOLDER / f"registered{side}"
    in_turns([[SMMSEG, *registering(side, "--transforms-only"), "-o", output]], rounds=1)
    return ["apply", output / "transforms.json", bands(side)[1]]


def cases(name: str, command: Callable[[str], Command], *options: str) -> dict[str, Case]:
    """Return a case for each set of options on one input, which is made only when it is run."""
    return {f"{name}, `{each}`" if each else name: partial(command, each) for each in options}


METHODS = [f"-k 3 --method {name}" for name in ("gmm", "smm", "acap", "scgmm")]
BRAIN = "--config brain"
CASES = {
    **cases("grey, 1 MP", lambda o: segmenting(grey(1000), o), "-k 3", "-k 3 --config paper"),
    **cases("grey, 1 MP", lambda o: segmenting(grey(1000), o), *METHODS),
    **cases("grey, 1 MP", lambda o: segmenting(grey(1000, 16), o), "-k 16"),
    **cases("grey, 10 MP", lambda o: segmenting(grey(3163), o), "-k 3"),
    **cases("photo", lambda o: segmenting(colour(321, 481), o), "-k auto", "--config berkeley"),
    **cases(
        "photo, 12 MP", lambda o: segmenting(colour(3000, 4000), o), "-k 4", "--config berkeley"
    ),
    **cases("10 photos", lambda o: segmenting(photos(10), o), "-k 4"),
    **cases("100 photos", lambda o: segmenting(photos(100), o), "-k 4", "-k 4 --jobs 1"),
    **cases("256³", lambda o: segmenting(volume(256), o), BRAIN),
    **cases("256³", lambda o: segmenting(volume(256), o), f"{BRAIN} --probabilities --bias-field"),
    f"256³, `{BRAIN} --atlas`": lambda: [*segmenting(volume(256), BRAIN), *atlas(256)],
    **cases("512³", lambda o: segmenting(volume(512), o), "-k 3"),
    **cases("3 bands, 400²", partial(registering, 400), "", "--scatter --itk --crop"),
    **cases("3 bands, 400²", partial(registering, 400), "--method nmi", "--config paper"),
    **cases("3 bands, 4000²", partial(registering, 4000), ""),
    "20 drifting frames": lambda: ["register", drifting(20)],
    "200 drifting frames": lambda: ["register", drifting(200)],
    "one band, 4000²": partial(applying, 4000),
    "512³ labels": lambda: ["evaluate", truth_of(volume(512)), truth_of(volume(512))],
    "100 label maps": lambda: ["evaluate", label_maps(100), label_maps(100)],
}


def main() -> None:
    rows = []
    for name, case in CASES.items():
        if all(word in name for word in sys.argv[1:]):
            words = case()
            output = [] if words[0] == "evaluate" else ["-o", FOLDER / "out"]
            [cost] = in_turns([[SMMSEG, *words, *output]], rounds=1)
            shutil.rmtree(FOLDER / "out", ignore_errors=True)
            rows.append([f"`{words[0]}`", name, cost.seconds, round(cost.megabytes)])
            print(name, file=sys.stderr)
    print(markdown(["Command", "Input and options", "Seconds", "Peak MB"], rows, ".2f"))


if __name__ == "__main__":
    with SCRATCH:
        main()
