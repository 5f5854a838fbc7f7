"""Time every command and option on small and large inputs: `python -m benchmarks.breadth`.

Give words to run only the cases whose names hold them all.
"""

import shutil
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
from scipy import ndimage

from benchmarks import inputs
from benchmarks.measure import SMMSEG, in_turns
from benchmarks.tables import markdown
from sample_data import scenes
from smmseg import Image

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


@cache
def photos(count: int) -> Path:
    for name, source in (("photos", colour(321, 481)), ("truths", truth_of(colour(321, 481)))):
        (FOLDER / f"{name}{count}").mkdir()
        for number in range(count):
            shutil.copy(source, FOLDER / f"{name}{count}" / f"{number}.png")
    return FOLDER / f"photos{count}"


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


def registered(side: int) -> Path:
    output = FOLDER / f"registered{side}"
    in_turns([[SMMSEG, "register", *bands(side), "--transforms-only", "-o", output]], rounds=1)
    return output / "transforms.json"


CASES = {
    "grey, 1 MP, `-k 3`": lambda: ["segment", grey(1000), "-k", 3],
    "grey, 10 MP, `-k 3`": lambda: ["segment", grey(3163), "-k", 3],
    "10 photos, `-k 4`": lambda: ["segment", photos(10), "-k", 4],
    "100 photos, `-k 4`": lambda: ["segment", photos(100), "-k", 4],
    "100 photos, `-k 4 --jobs 1`": lambda: ["segment", photos(100), "-k", 4, "--jobs", 1],
    "20 drifting frames": lambda: ["register", drifting(20)],
    "200 drifting frames": lambda: ["register", drifting(200)],
    "grey, 1 MP, `-k 16`": lambda: ["segment", grey(1000, 16), "-k", 16],
    "grey, 1 MP, `--config paper`": lambda: ["segment", grey(1000), "-k", 3, "--config", "paper"],
    **{
        f"grey, 1 MP, `--method {m}`": lambda m=m: ["segment", grey(1000), "-k", 3, "--method", m]
        for m in ("gmm", "smm", "acap", "scgmm")
    },
    "photo, `-k auto`": lambda: ["segment", colour(321, 481)],
    "photo, `--config berkeley`": lambda: ["segment", colour(321, 481), "--config", "berkeley"],
    "colour, 12 MP, `-k 4`": lambda: ["segment", colour(3000, 4000), "-k", 4],
    "colour, 12 MP, `--config berkeley`": lambda: [
        "segment",
        colour(3000, 4000),
        "--config",
        "berkeley",
    ],
    "256³, `--config brain`": lambda: ["segment", volume(256), "--config", "brain"],
    "256³, `--config brain --atlas`": lambda: [
        "segment",
        volume(256),
        "--config",
        "brain",
        "--atlas",
        truth_of(volume(256)),
    ],
    "256³, `--probabilities --bias-field`": lambda: [
        "segment",
        volume(256),
        "--config",
        "brain",
        "--probabilities",
        "--bias-field",
    ],
    "512³, `-k 3`": lambda: ["segment", volume(512), "-k", 3],
    "3 bands, 400², affine": lambda: ["register", *bands(400), "--model", "affine"],
    "3 bands, 400², `--scatter --itk --crop`": lambda: [
        "register",
        *bands(400),
        "--scatter",
        "--itk",
        "--crop",
    ],
    "3 bands, 400², `--method nmi`": lambda: ["register", *bands(400), "--method", "nmi"],
    "3 bands, 400², `--config paper`": lambda: ["register", *bands(400), "--config", "paper"],
    "3 bands, 4000², affine": lambda: ["register", *bands(4000), "--model", "affine"],
    "one band, 4000²": lambda: ["apply", registered(4000), bands(4000)[1]],
    "512³ labels": lambda: ["evaluate", truth_of(volume(512)), truth_of(volume(512))],
    "100 label maps": lambda: ["evaluate", *[photos(100).with_name("truths100")] * 2],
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
            print(*rows[-1], file=sys.stderr)
    print(markdown(["Command", "Input and options", "Seconds", "Peak MB"], rows, ".2f"))


if __name__ == "__main__":
    with SCRATCH:
        main()
