"""A lock file is removed after use, which must never let two runs in at once."""

import os

import pytest
from filelock import FileLock, Timeout

from smmseg.workflows.paths.destination import _locked

fcntl = pytest.importorskip("fcntl")


def test_a_lock_file_that_went_while_we_waited_is_not_the_lock(tmp_path, monkeypatch):
    lock, flock = tmp_path / ".a.json.lock", fcntl.flock

    def after_the_holder_left(descriptor, operation):
        if lock.exists() and os.path.samestat(os.fstat(descriptor), lock.stat()):
            monkeypatch.undo()
            lock.unlink()
        flock(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", after_the_holder_left)
    with _locked(tmp_path / "a.json"), pytest.raises(Timeout):
        FileLock(lock, timeout=0).acquire()
    assert not list(tmp_path.iterdir())


def test_the_next_holders_file_is_not_removed(tmp_path, monkeypatch):
    lock, release = tmp_path / ".a.json.lock", FileLock._release

    def as_another_run_comes(self):
        lock.touch()
        release(self)

    monkeypatch.setattr(FileLock, "_release", as_another_run_comes)
    with _locked(tmp_path / "a.json"):
        pass
    assert lock.exists()
