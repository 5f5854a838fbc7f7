import pytest

from smmseg import cgroups, parallel
from smmseg.io.limits import free_memory

MB = 10**6
VERSION_2 = {
    "own": "0::/slurm/job_7/step_0\n",
    "slurm/job_7/memory.max": 300 * MB,
    "slurm/job_7/memory.current": 280 * MB,
    "slurm/job_7/memory.stat": f"anon 1\nactive_file {10 * MB}\ninactive_file {20 * MB}\n",
    "slurm/job_7/cpu.max": "50000 100000",
    "slurm/job_7/step_0/memory.max": "max",
    "slurm/job_7/step_0/memory.current": 1,
    "slurm/job_7/step_0/memory.stat": "anon 1",
    "slurm/job_7/step_0/cpu.max": "max 100000",
}
VERSION_1 = {
    "own": "4:memory:/slurm/job_7\n2:cpu,cpuacct:/docker/unseen\n1:pids:/\n",
    "memory/slurm/job_7/memory.limit_in_bytes": 300 * MB,
    "memory/slurm/job_7/memory.usage_in_bytes": 280 * MB,
    "memory/slurm/job_7/memory.stat": f"inactive_file 5\ntotal_inactive_file {30 * MB}\n",
    "cpu,cpuacct/cpu.cfs_quota_us": 50000,
    "cpu,cpuacct/cpu.cfs_period_us": 100000,
    "cpu,cpuacct/docker/cpu.cfs_quota_us": -1,
    "cpu,cpuacct/docker/cpu.cfs_period_us": 100000,
}


@pytest.fixture
def system(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "_OWN", tmp_path / "own")
    monkeypatch.setattr(cgroups, "_ROOT", tmp_path)
    monkeypatch.setattr(parallel, "_quotas", cgroups.core_quotas)
    return tmp_path


@pytest.mark.parametrize("files", [VERSION_2, VERSION_1])
def test_the_limits_of_a_job_and_of_the_groups_above_it(system, files):
    for name, content in files.items():
        (system / name).parent.mkdir(parents=True, exist_ok=True)
        (system / name).write_text(str(content))
    assert (free_memory(), parallel.available_cores()) == (50 * MB, 1)
    assert list(cgroups.core_quotas()) == [1]


def test_a_system_without_cgroups(system):
    assert not [*cgroups.memory_left(), *cgroups.core_quotas()]
