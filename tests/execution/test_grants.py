import os

import psutil
import pytest

from gibbsga.execution import grants
from gibbsga.execution.placement import Placement

GB = 2**30
UNLIMITED = -1, -1


@pytest.fixture
def node(tmp_path, monkeypatch):
    """A machine of 128 cores and 512 GB, whose cgroup files a test writes."""
    memory = psutil.virtual_memory()._replace(total=512 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(128), raising=False)
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: UNLIMITED, raising=False)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(grants, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(grants, "_CGROUPS", tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "files",
    [
        {
            "membership": "0::/slurm/job_7/step_0/task_0",
            "slurm/job_7/cpu.max": "350000 100000",
            "slurm/job_7/memory.max": 8 * GB,
            "slurm/job_7/step_0/task_0/cpu.max": "max 100000",
            "slurm/job_7/step_0/task_0/memory.max": "max",
        },
        {
            "membership": "5:memory:/slurm/job_7/step_0\n3:cpu,cpuacct:/user\n1:name=systemd:/",
            "memory/slurm/job_7/memory.limit_in_bytes": 8 * GB,
            "memory/slurm/job_7/step_0/memory.limit_in_bytes": 9223372036854771712,
            "cpu,cpuacct/user/cpu.cfs_quota_us": 400000,
            "cpu,cpuacct/user/cpu.cfs_period_us": 100000,
            "cpu,cpuacct/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
        },
    ],
    ids=["version 2", "version 1"],
)
def test_a_limit_on_any_enclosing_cgroup_counts(node, files):
    for name, content in files.items():
        (node / name).parent.mkdir(parents=True, exist_ok=True)
        (node / name).write_text(f"{content}\n")
    assert (Placement().local_cores, Placement().local_memory) == (4, 8 * GB)
    assert Placement(cores=9).local_cores == 9


@pytest.mark.usefixtures("node")
@pytest.mark.parametrize(
    ("variables", "cores", "gigabytes"),
    [
        ("OMP_NUM_THREADS=1 NCPUS=2", 128, 512),  # outside a job these mean something else
        ("SLURM_JOB_ID=7 SLURM_CPUS_ON_NODE=4 SLURM_MEM_PER_CPU=2048", 4, 8),
        ("SLURM_JOB_ID=7 SLURM_CPUS_ON_NODE=4 SLURM_MEM_PER_NODE=1024", 4, 1),
        ("SLURM_JOB_ID=7 SLURM_MEM_PER_NODE=0", 128, 512),
        ("JOB_ID=7 NSLOTS=6", 6, 512),
        ("PBS_JOBID=7.a NCPUS=8", 8, 512),
        ("PBS_JOBID=7.a PBS_NUM_PPN=3", 3, 512),
        ("LSB_JOBID=7 LSB_DJOB_NUMPROC=256", 128, 512),
        ("_CONDOR_SLOT=slot1_1 OMP_NUM_THREADS=2", 2, 512),
    ],
)
def test_a_batch_systems_grant_counts(variables, cores, gigabytes):
    os.environ.update(pair.split("=") for pair in variables.split())
    assert (Placement().local_cores, Placement().local_memory) == (cores, gigabytes * GB)


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="psutil reads no limits here")
@pytest.mark.usefixtures("node")
@pytest.mark.parametrize("name", ["RLIMIT_AS", "RLIMIT_RSS"])
def test_a_ulimit_on_memory_counts(monkeypatch, name):
    limits = {getattr(psutil, name): (3 * GB, -1)}
    monkeypatch.setattr(psutil.Process, "rlimit", lambda _, kind: limits.get(kind, UNLIMITED))
    assert Placement().local_memory == 3 * GB
