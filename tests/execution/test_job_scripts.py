import subprocess
import sys
from pathlib import Path

import dask
import dask_jobqueue  # noqa: F401 (loads its defaults, which a test's own settings would erase)
import pytest

from gibbsga.execution.job_scripts import JobTemplate
from support import ROOT, cli, write_toml

QUICK = ROOT / "sweeps" / "quick.toml"


@pytest.mark.parametrize(
    ("system", "directives"),
    [
        ("slurm", ["#SBATCH --cpus-per-task=8"]),
        ("pbs", ["#PBS -l select=1:ncpus=8"]),
        ("torque", ["#PBS -l nodes=1:ppn=8,mem=7630mb"]),
        ("sge", ["#$ -pe smp 8", "#$ -S /bin/bash", "#$ -l mem_free=1G"]),
        ("lsf", ["#BSUB -n 8"]),
        ("htcondor", ["RequestCpus"]),
    ],
)
def test_the_bundled_files(tmp_path, system, directives):
    section = system.replace("torque", "pbs")
    with dask.config.set({f"jobqueue.{section}.job-script-prologue": ["module load mine"]}):
        file = ROOT / "sweeps" / f"{system}.toml"
        result = cli("plan", QUICK, "--cluster", file, "--out", tmp_path / "out")
    for expected in (*directives, "module load mine", "tls://", "--tls-key", "--nthreads 8"):
        assert result.stdout.count(expected) == 1
    assert "--worker-class gibbsga.execution.servers.JobProcess" in result.stdout
    assert str(tmp_path / "out" / "jobs") in result.stdout
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("system", ["slurm", "torque", "sge", "lsf"])
def test_a_folders_name_stays_text(tmp_path, system):
    out = tmp_path / 'Zoë\'s "runs"; $(touch hit) `touch hit` 50%j a:b,c #1 \\'
    job = {"cores": 1, "memory": "1GB", "python": "printf '%s\\n'"}
    template = JobTemplate(write_toml(tmp_path / "c.toml", {"system": system, "job": job}), out)
    script = template.job("tls://127.0.0.1:1", "worker").job_script()
    directives = [line for line in script.splitlines() if line.startswith("#")]
    assert not any("runs" in line for line in directives)
    assert any(line.endswith(" -o /dev/null") for line in directives)
    subprocess.run(["bash", "-c", script], cwd=tmp_path, check=True)
    assert str(out / ".tls" / "key") in (out / "jobs" / "worker.log").read_text().splitlines()
    assert not (tmp_path / "hit").exists()


def test_htcondor_expands_nothing_in_a_folders_name(tmp_path):
    script = JobTemplate(ROOT / "sweeps" / "htcondor.toml", tmp_path / "$(Cluster)").script()
    assert "$(DOLLAR)(Cluster)" in script
    assert "/$(Cluster)" not in script


@pytest.mark.parametrize("name", ["~", "~runs"])
def test_a_tilde_in_a_folders_name_is_text_too(name):
    template = JobTemplate(ROOT / "sweeps" / "slurm.toml", Path(name))
    assert template.logs == Path.cwd() / name / "jobs"


def test_grid_engine_gets_bash_though_the_cluster_file_does_not_ask(tmp_path):
    table = {"system": "sge", "job": {"cores": 1, "memory": "1GB"}}
    template = JobTemplate(write_toml(tmp_path / "cluster.toml", table), tmp_path)
    assert "#$ -S /bin/bash" in template.script()


def test_a_line_break_in_a_folders_name_is_refused(tmp_path):
    file = ROOT / "sweeps" / "slurm.toml"
    result = cli("run", QUICK, "--cluster", file, "--out", tmp_path / "a\ntouch hit")
    assert result.exit_code == 2
    assert "line break" in result.stderr
    assert not list(tmp_path.iterdir())


def test_keys_go_to_the_users_shared_temp_directory(tmp_path):
    files = ROOT / "sweeps" / "quick.toml", "--cluster", ROOT / "sweeps" / "slurm.toml"
    with dask.config.set({"jobqueue.slurm.shared-temp-directory": "/scratch/me"}):
        assert "--tls-key /scratch/me/.tls-" in cli("plan", *files, "--out", tmp_path).stdout


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"system": "moab"}, "system = 'moab' is not known"),
        ({"system": "slurm"}, "job.cores is missing"),
        ({"system": "slurm", "job": {"cores": 1, "memory": "1GB", "wall": 1}}, "cannot set 'wall'"),
        ({"system": "slurm", "job": {"cores": 1, "memory": "lots"}}, "refuses [job]"),
    ],
)
def test_a_bad_cluster_file_is_refused_before_anything_is_written(tmp_path, table, message):
    path = write_toml(tmp_path / "cluster.toml", table)
    result = cli(
        "run", ROOT / "sweeps" / "quick.toml", "--cluster", path, "--out", tmp_path / "out"
    )
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_worker_that_hangs_as_it_closes_frees_its_slot():
    script = """
import asyncio, distributed
from gibbsga.execution import servers

async def main():
    servers._CLOSING_SECONDS = 0.1
    distributed.Worker.close = lambda *_: asyncio.sleep(3600)
    await servers.JobProcess("tcp://127.0.0.1:1", memory_limit="auto").close()

asyncio.run(main())
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (ended.returncode, b"Traceback" in ended.stderr) == (1, False)
