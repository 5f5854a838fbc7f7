import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from smmseg.cli import main

pytest_plugins = [f"tests.fixtures.{name}" for name in ("ensembles", "phantoms", "pictures")]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """Return a part of the real images that docs/reproduction.md describes, or skip the test."""

    def part(name):
        if not (root := os.environ.get("SMMSEG_DATA")) or not Path(root, name).is_dir():
            pytest.skip(f"needs {name} under SMMSEG_DATA")
        return Path(root, name)

    return part


@dataclass
class Run:
    code: int
    out: str
    err: str

    def refused(self, *words):
        """Whether the command ended with code 2 and one line that holds the words."""
        return self.code == 2 and self.err.count("\n") == 1 and all(w in self.err for w in words)


@pytest.fixture
def smmseg(tmp_path, monkeypatch, capsys):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Run(ended.value.code, *capsys.readouterr())

    return run
