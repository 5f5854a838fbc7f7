from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from smmseg.workflows.batch import executors


def test_windows_gets_no_more_workers_than_it_allows(monkeypatch):
    asked = []
    monkeypatch.setattr(executors, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(executors, "_processes", lambda n: asked.append(n) or ThreadPoolExecutor(1))
    assert len(list(executors.run_all(abs, range(100), workers=128))) == 100
    assert asked == [61]
