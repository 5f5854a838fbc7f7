"""Run the experiments: `python -m benchmarks.reproduce [-o FOLDER] [EXPERIMENT...]`."""

import argparse
from pathlib import Path

from benchmarks.experiments.brains import slices, tissues
from benchmarks.experiments.clusters import clusters
from benchmarks.experiments.ensembles import faces, road, satellite, terrain
from benchmarks.experiments.phantoms import class_count, noise
from benchmarks.experiments.photos import berkeley, photos
from benchmarks.experiments.specimens import optics, specimens
from benchmarks.experiments.verdicts import verdicts

OF_THE_PAPERS = clusters, photos, slices, satellite, faces, road
BEYOND_THEM = specimens, optics, noise, class_count, berkeley, tissues, terrain, verdicts
EXPERIMENTS = {experiment.__name__: experiment for experiment in OF_THE_PAPERS + BEYOND_THEM}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(EXPERIMENTS)}; by default all")
    parser.add_argument("-o", "--output", type=Path, default=Path("smmseg-out/reproduce"))
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    for name in options.names or EXPERIMENTS:
        experiment = EXPERIMENTS[name]
        table = experiment(options.output)
        section = (
            f"## {name}\n\n{experiment.__doc__}\n\n{table or 'Skipped: not in SMMSEG_DATA.'}\n"
        )
        print(section, flush=True)
        if table:
            (options.output / f"{name}.md").write_text(section, encoding="utf-8")


if __name__ == "__main__":
    main()
