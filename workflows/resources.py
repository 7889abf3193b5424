"""The CPUs and memory that this command may use: the container's or the job's, not the host's."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from boldsift.parallel import usable_cpus
from boldsift.settings import Settings

MOST_THREADS = 8


@dataclass(frozen=True)
class Resources:
    """What all steps together may use, and the most threads of any one."""

    cpus: int
    memory_gb: float
    threads: int


def _cgroup_values(root: Path, controller: str, name: str) -> Iterator[list[str]]:
    """Read a limit from this process's control group and from each one above it."""
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            for folder in (Path(group), *Path(group).parents):
                path = root / "sys/fs/cgroup" / controller / folder.relative_to("/") / name
                if path.exists():
                    yield path.read_text().split()


def cpu_limit(root: Path = Path("/")) -> int:
    """The fewest CPUs that the affinity, the control groups or the scheduler allow."""
    quotas = list(_cgroup_values(root, "", "cpu.max"))
    old_style = (_cgroup_values(root, "cpu", f"cpu.cfs_{name}_us") for name in ("quota", "period"))
    quotas += [quota + period for quota, period in zip(*old_style, strict=True)]
    limits = [math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdigit()]
    limits += [int(os.environ[n]) for n in ("SLURM_CPUS_PER_TASK", "NSLOTS") if n in os.environ]
    return min([usable_cpus(), *limits])


def memory_limit_gb(root: Path = Path("/")) -> float:
    """The least memory that the machine, the control groups or Slurm allow."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for controller, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        limits += [int(v[0]) for v in _cgroup_values(root, controller, name) if v[0].isdigit()]
    limits.append(int(os.environ.get("SLURM_MEM_PER_NODE", 0)) * 2**20)
    limits.append(int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * 2**20 * cpu_limit(root))
    return min(filter(None, limits)) / 2**30


def available_resources(settings: Settings) -> Resources:
    """Take what the user gave, and the limits for the rest."""
    cpus = settings.nprocs or cpu_limit()
    memory_gb = settings.mem_mb / 1024 if settings.mem_mb else 0.9 * memory_limit_gb()
    return Resources(cpus, memory_gb, min(cpus, settings.omp_nthreads or MOST_THREADS))
