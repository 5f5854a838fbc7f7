"""Time smmseg beside other tools: `python -m benchmarks.bench --peers PYTHON [JOB...]`."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

from benchmarks import datasets, inputs
from benchmarks.measure import SMMSEG, Command, Cost, in_turns
from benchmarks.tables import markdown
from smmseg import evaluate, io
from smmseg.metrics.displacement import displacement
from smmseg.parallel import available_cores

PEERS = Path(__file__).parent / "peers"
FIT_ALONE = """
import sys, time
from smmseg import SegmentSettings
from smmseg import read_image
from smmseg import segment
image, started = read_image(sys.argv[1]), time.perf_counter()
segment(image, SegmentSettings(classes=4))
print(time.perf_counter() - started)
"""


@dataclass(frozen=True)
class Entry:
    """One tool's way of doing a job.

    Attributes:
        result: The file that is scored, if there is one.
        finish: A command that makes the result afterwards, and is not timed.
    """

    tool: str
    command: Command
    result: Path | None = None
    finish: Command | None = None


@dataclass(frozen=True)
class Race:
    """smmseg, which comes first, and its peers on one job.

    Attributes:
        self_timed: Whether the commands print the seconds that count.
        repeats: A multiple of the rounds, for a job so short that noise would decide it.
        by_dice: Whether labels are scored by their mean Dice, since their numbers have a meaning.
    """

    job: str
    entries: Sequence[Entry]
    truth: Path | None = None
    self_timed: bool = False
    repeats: int = 1
    by_dice: bool = False


@dataclass(frozen=True)
class Track:
    """The peers' interpreter and a scratch folder."""

    python: Path
    folder: Path

    def peer(self, tool: str, script: str, suffix: str, words: Command) -> Entry:
        result = self.folder / f"{script}{suffix}"
        return Entry(tool, [self.python, PEERS / f"run_{script}.py", result, *words], result)

    def segmenting(self, suffix: str, *words: object) -> Entry:
        result = self.folder / f"smmseg{suffix}"
        return Entry("smmseg", [SMMSEG, "segment", *words, "-o", result], result)

    def registering(self, model: str, paths: Sequence[Path]) -> Entry:
        output = self.folder / model
        options = "--model", model, "--transforms-only", "--overwrite", "-o", output
        return Entry("smmseg", [SMMSEG, "register", *paths, *options], output / "transforms.json")


def scan(track: Track) -> Iterator[Race]:
    path, truth = inputs.scan(track.folder)
    atropos = track.peer("ANTs Atropos", "atropos", ".nii.gz", [3, path])
    gmm = track.peer("scikit-learn GMM", "gmm", ".nii.gz", [3, path])
    plain = track.segmenting(".nii.gz", path, "-k", 3, "--mask", "nonzero")
    yield Race("Scan, `-k 3 --mask nonzero`", [plain, atropos, gmm], truth)
    brain = track.segmenting(".nii.gz", path, "--config", "brain")
    yield Race("Scan, `--config brain`", [brain, atropos], truth)


def photo(track: Track) -> Iterator[Race]:
    path, truth = inputs.photo(track.folder)
    gmm = track.peer("scikit-learn GMM", "gmm", ".png", [4, path])
    yield Race("Photo, `-k 4`", [track.segmenting(".png", path, "-k", 4), gmm], truth)
    ours = Entry("smmseg", [sys.executable, "-c", FIT_ALONE, path])
    yield Race("Photo, the fit alone", [ours, replace(gmm, result=None)], self_timed=True)


def bands(track: Track) -> Iterator[Race]:
    rivals = ("SimpleITK", "simpleitk"), ("OpenCV ECC", "ecc"), ("elastix", "elastix")
    for job, noise, some in ("Six bands, affine", 0, rivals), ("With heavy noise", 0.7, rivals[:1]):
        paths, truth = inputs.bands(track.folder, noise)
        peers = [track.peer(tool, script, ".json", ["affine", *paths]) for tool, script in some]
        yield Race(job, [track.registering("affine", paths), *peers], truth, repeats=3)


def volumes(track: Track) -> Iterator[Race]:
    paths, truth = inputs.volumes(track.folder)
    rivals = ("SimpleITK", "simpleitk"), ("ANTs", "ants")
    peers = [track.peer(tool, script, ".json", ["rigid", *paths]) for tool, script in rivals]
    yield Race("Three volumes, rigid", [track.registering("rigid", paths), *peers], truth)


def brains(track: Track) -> Iterator[Race]:
    (reference, truth), (image, labels) = inputs.brains(track.folder)
    ours, moved = track.registering("deformable", [reference, image]), track.folder / "moved.nii"
    apply = [SMMSEG, "apply", ours.result, labels, "--as", image, "--labels", "-o", moved]
    entries = [replace(ours, result=moved, finish=apply)]
    for tool, script in ("greedy", "greedy"), ("ANTs SyN", "syn"):
        peer = track.peer(tool, script, ".nii", [reference, image])
        entries.append(replace(peer, finish=[*peer.command, labels]))
    yield Race("Two brains, deformable", entries, truth, by_dice=True)


def movie(track: Track) -> Iterator[Race]:
    path, truth = inputs.movie(track.folder)
    peer = track.peer("scikit-image", "phase", ".json", [path])
    yield Race("300 frames, translation", [track.registering("translation", [path]), peer], truth)


def startup(track: Track) -> Iterator[Race]:
    numpy = Entry("`import numpy`", [sys.executable, "-c", "import numpy"])
    yield Race("`--help`", [Entry("smmseg", [SMMSEG, "--help"]), numpy], repeats=3)


JOBS: dict[str, Callable[[Track], Iterator[Race]]] = {
    job.__name__: job for job in (scan, photo, bands, volumes, brains, movie, startup)
}


def accuracy(entry: Entry, race: Race) -> str:
    """Return the median err of transforms, or the Dice or PR index of labels."""
    result, truth = entry.result, race.truth
    if not (result and truth):
        return ""
    if entry.finish:
        subprocess.run([*map(str, entry.finish)], stdout=subprocess.DEVNULL, check=True)
    if race.by_dice:
        moved, true = (io.read_labels(path).values[0] for path in (result, truth))
        dice = evaluate(moved, true, pairing="equal").dice
        return f"Dice {mean(score for label, score in dice.items() if label):.3f}"
    if result.suffix != ".json":
        truths = [annotation.values[0] for annotation in io.read_annotations(truth)]
        return f"PRI {evaluate(io.read_labels(result).values[0], truths, mask='truth').pri:.3f}"
    found, true = (json.loads(path.read_bytes())["images"] for path in (result, truth))
    grid = io.read_image(truth.with_name(true[0]["path"])).geometry
    pairs = zip(found[1:], true[1:], strict=True)
    errors = [displacement(ours["matrix"], theirs["matrix"], grid) for ours, theirs in pairs]
    return f"err {median(e.err for e in errors):.3f}, {sum(e.failed for e in errors)} failed"


def rows(race: Race, rounds: int) -> Iterator[list[object]]:
    """Run a race, and yield a row for each tool."""

    def seconds(cost: Cost) -> float:
        return median(map(float, cost.printed)) if race.self_timed else cost.seconds

    costs = in_turns([entry.command for entry in race.entries], rounds * race.repeats)
    for entry, cost in zip(race.entries, costs, strict=True):
        job, ratio = race.job, ""
        if cost is not costs[0]:
            job, ratio = "", f"{seconds(cost) / seconds(costs[0]):.3g}×"
        yield [job, entry.tool, seconds(cost), round(cost.megabytes), accuracy(entry, race), ratio]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}; by default all")
    parser.add_argument("--peers", type=Path, required=True, help="the peers' Python")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    table = []
    with TemporaryDirectory() as scratch:
        for name in options.jobs or JOBS:
            for race in JOBS[name](Track(options.peers, Path(scratch))):
                print(race.job, file=sys.stderr)
                table += rows(race, options.rounds)
    print(f"{'Real' if datasets.ROOT else 'Generated'} data, {available_cores()} cores.\n")
    header = "Job", "Tool", "Seconds", "Peak MB", "Accuracy", "Time / smmseg's"
    print(markdown(header, table, ".3f"))


if __name__ == "__main__":
    main()
