import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from smmseg import read_image, read_labels, segment, write_image

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def start(tmp_path):
    """Start Python modules in a folder of their own, and end them after the test."""
    processes = []

    def module(*arguments, folder=tmp_path / "cluster", **options):
        folder.mkdir(exist_ok=True)
        command = [sys.executable, "-m", *map(str, arguments)]
        processes.append(subprocess.Popen(command, cwd=folder, **options))
        return processes[-1]

    yield module
    for process in processes:
        process.kill()
        process.wait()


def contents(folder):
    files = (path for path in Path(folder).iterdir() if not path.name.startswith("."))
    return {path.name: path.read_bytes() for path in files}


def test_a_cluster_that_loses_a_worker_writes_what_a_local_run_does(smmseg, noisy, start, tmp_path):
    card = tmp_path / "scheduler.json"
    start("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", card)
    options = *LOOPBACK, "--scheduler-file", card, "--no-nanny", "--nthreads", 1
    workers = [start("dask", "worker", *options) for _ in range(2)]
    for seed in range(40):
        noisy(f"in/{seed}.png", seed)
    assert smmseg("segment", "in", "-k", 3, "-o", "local").code == 0

    with distributed.Client(scheduler_file=card) as client:
        client.wait_for_workers(2, timeout=120)
    address = json.loads(card.read_text())["address"]
    arguments = "segment", "in", "-k", 3, "-o", "remote", "--scheduler", address
    batch = start("smmseg", *arguments, folder=tmp_path)
    wait_for(lambda: any(Path("remote").glob("*_labels.png")))
    workers[0].kill()
    assert not Path("remote/summary.csv").exists()
    assert batch.wait(120) == 0
    assert contents("remote") == contents("local")


def test_a_lost_scheduler_gets_one_line(smmseg, noisy, start, tmp_path):
    card = tmp_path / "scheduler.json"
    scheduler = start("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", card)
    with distributed.Client(scheduler_file=card) as client:
        arguments = "segment", noisy("a.png"), "--quiet", "--scheduler", client.scheduler.address
        batch = start("smmseg", *arguments, folder=tmp_path, stderr=subprocess.PIPE, text=True)
        wait_for(lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
    scheduler.kill()
    assert batch.communicate(timeout=120)[1].splitlines() == [
        "error: lost the scheduler; run again with --resume"
    ]
    assert batch.returncode == 2


def test_a_bad_address_gets_one_line(smmseg, noisy):
    run = smmseg("segment", noisy("a.png"), "--scheduler", "nonsense://127.0.0.1")
    assert run.refused("no Dask scheduler at")


def test_a_cluster_shares_the_blocks_of_one_large_image(
    smmseg, phantom, start, tmp_path, monkeypatch
):
    monkeypatch.setattr("smmseg.segmentation.prepare.excerpt.LARGE_PIXELS", 100_000)
    monkeypatch.setattr("smmseg.segmentation.label.labeller.BLOCK_VALUES", 500_000)
    write_image("scene.zarr", phantom(grid=(1030, 600))[0].astype("u1"))
    card = tmp_path / "scheduler.json"
    start("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", card)
    start("dask", "worker", *LOOPBACK, "--scheduler-file", card, "--no-nanny", "--nthreads", 2)
    with (
        distributed.Client(scheduler_file=card) as client,
        distributed.get_task_stream(client) as tasks,
    ):
        run = smmseg("segment", "scene.zarr", "-k", 3, "--scheduler", client.scheduler.address)
    assert run.code == 0, run.err
    assert len(tasks.data) > 1
    expected = segment(read_image("scene.zarr"), classes=3).labels
    assert (read_labels("smmseg-out/scene_labels.zarr").values[0] == expected).all()


def test_a_cluster_registers_ensembles_as_a_local_run_does(smmseg, plane, start, tmp_path):
    card = tmp_path / "scheduler.json"
    start("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", card)
    start("dask", "worker", *LOOPBACK, "--scheduler-file", card, "--no-nanny", "--nthreads", 1)
    write_image("template.tif", plane.view())
    Path("in").mkdir()
    for shift in (2, 5):
        write_image(f"in/{shift}.tif", plane.view(plane.motion(0, shift, 0)))
    Path("in/broken.tif").write_bytes(b"II*\0")
    command = "register", "in", "--group-by", "file", "--reference", "template.tif"
    assert smmseg(*command, "-o", "local", "-j", 1).code == 1
    with (
        distributed.Client(scheduler_file=card) as client,
        distributed.get_task_stream(client) as tasks,
    ):
        run = smmseg(*command, "-o", "remote", "--scheduler", client.scheduler.address)
    assert (run.code, run.out.splitlines()[0]) == (1, "2 registered, 1 failed")
    assert len(tasks.data) == 3
    for name in ("2/2_registered.tif", "5/5_registered.tif", "summary.csv"):
        assert Path("remote", name).read_bytes() == Path("local", name).read_bytes()
