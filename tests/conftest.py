import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from smmseg.cli import main

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real images that docs/reproduction.md describes."""
    if "SMMSEG_DATA" not in os.environ:
        pytest.skip("SMMSEG_DATA is not set")
    return Path(os.environ["SMMSEG_DATA"])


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
