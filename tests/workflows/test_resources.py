import pytest

from tests.small_files import put
from workflows import resources


@pytest.fixture(autouse=True)
def large_host(monkeypatch):
    monkeypatch.setattr(resources, "usable_cpus", lambda: 64)
    for name in ("SLURM_CPUS_PER_TASK", "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "NSLOTS"):
        monkeypatch.delenv(name, raising=False)


def test_the_tightest_control_group_holds(tmp_path):
    put(tmp_path / "proc/self/cgroup", "0::/job/step\n")
    put(tmp_path / "sys/fs/cgroup/job/cpu.max", "250000 100000")
    put(tmp_path / "sys/fs/cgroup/job/step/cpu.max", "max 100000")
    put(tmp_path / "sys/fs/cgroup/job/memory.max", str(2**29))
    put(tmp_path / "sys/fs/cgroup/job/step/memory.max", "max")
    assert (resources.cpu_limit(tmp_path), resources.memory_limit_gb(tmp_path)) == (3, 0.5)


def test_older_control_groups(tmp_path):
    put(tmp_path / "proc/self/cgroup", "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n")
    put(tmp_path / "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000")
    put(tmp_path / "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000")
    put(tmp_path / "sys/fs/cgroup/memory/memory.limit_in_bytes", str(2**28))
    assert (resources.cpu_limit(tmp_path), resources.memory_limit_gb(tmp_path)) == (2, 0.25)


def test_a_slurm_jobs_limits(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "128")
    assert (resources.cpu_limit(tmp_path), resources.memory_limit_gb(tmp_path)) == (4, 0.5)
