"""The wall time and peak memory of whole processes."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

Command = Sequence[object]

SMMSEG = Path(sys.executable).with_name("smmseg")

# A child starts with its parent's peak memory, so a small process in between does the launching.
LAUNCHER = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
seconds = time.perf_counter() - started
if done.returncode:
    sys.exit(done.stderr or f"exit code {done.returncode}")
print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, done.stdout]))
"""


@dataclass(frozen=True)
class Cost:
    """The median seconds and the peak megabytes of a command, and what each run printed."""

    seconds: float
    megabytes: float
    printed: tuple[str, ...]


def in_turns(commands: Sequence[Command], rounds: int) -> list[Cost]:
    """Run the commands one after another, several times over, so that all see the same machine."""
    runs = [[_run(command) for command in commands] for _ in range(rounds)]
    per_megabyte = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    columns = (zip(*column, strict=True) for column in zip(*runs, strict=True))
    return [Cost(median(times), max(peaks) / per_megabyte, out) for times, peaks, out in columns]


def _run(command: Command) -> tuple[float, int, str]:
    words = [sys.executable, "-c", LAUNCHER, *map(str, command)]
    return tuple(json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout))
