"""The cores and memory that this process may use, under cgroups and a batch system's grant.

Dask and psutil read only the innermost or the outermost cgroup. Slurm and systemd set their limits
in between, and many sites enforce none and only state the grant in the environment.
"""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")

# A variable that is set inside a job, and the one that then counts its cores.
_CORE_VARIABLES = (
    ("SLURM_JOB_ID", "SLURM_CPUS_ON_NODE"),
    ("PBS_JOBID", "NCPUS"),
    ("PBS_JOBID", "PBS_NUM_PPN"),  # Torque
    ("JOB_ID", "NSLOTS"),  # Grid Engine
    ("LSB_JOBID", "LSB_DJOB_NUMPROC"),
    ("_CONDOR_SLOT", "OMP_NUM_THREADS"),
)


def granted_cores() -> int:
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [own, *(_variable(count) for job, count in _CORE_VARIABLES if job in os.environ)]
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        limits += [math.ceil(quota / period) for quota, period in _cgroup_limits("cpu", files)]
    return min(filter(None, limits), default=1)


def granted_memory() -> int:
    """In bytes."""
    by_core = _variable("SLURM_MEM_PER_CPU") * _variable("SLURM_CPUS_ON_NODE")
    limits = [psutil.virtual_memory().total, (_variable("SLURM_MEM_PER_NODE") or by_core) << 20]
    for file in ("memory.max", "memory.high", "memory.limit_in_bytes"):
        limits += [limit for (limit,) in _cgroup_limits("memory", [file])]
    if hasattr(psutil, "RLIMIT_AS"):  # how Grid Engine, LSF and Torque pass their grants on
        kinds = psutil.RLIMIT_AS, psutil.RLIMIT_RSS
        limits += [psutil.Process().rlimit(kind)[0] for kind in kinds]
    return min(limit for limit in limits if limit > 0)


def _variable(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def _cgroup_limits(controller: str, files: list[str]) -> Iterator[list[int]]:
    """The numbers in `files`, for this process's group and each above it that sets a limit."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue  # version 1 has a tree for each controller; version 2 has one, and names none
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError):
                texts = [(_CGROUPS / controllers / folder / file).read_text() for file in files]
                words = " ".join(texts).split()
                if words and all(map(str.isdecimal, words)):  # no limit reads "max", or -1
                    yield [int(word) for word in words]
