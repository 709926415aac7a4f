"""Sweeps through real sbatch. `make test-slurm` provides the Slurm."""

import signal
import subprocess

import psutil
import pytest
import xarray as xr

import gibbsga
from support import small_sweep, start, stored, wait_until, write_toml

pytestmark = pytest.mark.slurm

LONG = small_sweep(generations=3_000_000)


def queue(*filters):
    listing = ["squeue", "--noheader", "--format=%i", *filters]
    return subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()


@pytest.fixture
def submit(tmp_path):
    drivers = []

    def submit(sweep, *command, **job):
        job = {"cores": 1, "memory": "1GB", "worker_extra_args": ["--host", "127.0.0.1"]} | job
        cluster = {"system": "slurm", "jobs": 2, "job": job, "scheduler": {"host": "127.0.0.1"}}
        command = command or (
            "run",
            write_toml(tmp_path / "sweep.toml", sweep),
            "--out",
            tmp_path / "out",
        )
        drivers.append(start(*command, "--cluster", write_toml(tmp_path / "slurm.toml", cluster)))
        return drivers[-1]

    yield submit
    for driver in drivers:
        driver.kill()
    wait_until(lambda: not queue("--states=pending,running"), 10)
    assert not (tmp_path / "out" / ".tls").exists()


def test_a_cancelled_job_is_replaced_and_the_arrays_match_the_laptops(submit, tmp_path):
    driver = submit(LONG)
    wait_until((tmp_path / "out" / "runs.zarr" / "checksum" / "c.1.0").exists)
    logs = tmp_path / "out" / "jobs"
    log = wait_until(
        lambda: [path for path in logs.glob("*.err") if "Registered to" in path.read_text()]
    )[0]
    assert "tls://127.0.0.1" in log.read_text()
    assert (tmp_path / "out" / ".tls").stat().st_mode & 0o077 == 0
    links = psutil.Process(driver.pid).net_connections()
    assert {link.laddr.ip for link in links if link.status == "LISTEN"} == {"127.0.0.1"}

    job = log.stem.rpartition("-")[2]
    subprocess.run(["scancel", job], check=True)
    errors = driver.communicate(timeout=300)[1]
    assert driver.returncode == 0, errors
    assert f"job {job} ended; submitting another" in errors
    assert "Traceback" not in errors
    assert sum("Registered to" in path.read_text() for path in logs.glob("*.err")) == 3
    gibbsga.run(LONG, tmp_path / "laptop")
    xr.testing.assert_identical(stored(tmp_path / "out"), stored(tmp_path / "laptop"))


def test_annealing_runs_in_jobs_too(submit, folder):
    driver = submit(None, "anneal", folder)
    assert "annealing ends" in driver.communicate(timeout=120)[0]


def test_a_refused_submission_is_reported(submit):
    driver = submit(small_sweep(), queue="nowhere")
    errors = driver.communicate(timeout=60)[1]
    assert driver.returncode == 1
    assert "invalid partition" in errors.rpartition("Error: `sbatch` failed")[2].lower()


def test_workers_that_die_at_start_are_reported(submit):
    driver = submit(small_sweep(), python="/no/such/python")
    errors = driver.communicate(timeout=120)[1]
    assert driver.returncode == 1
    assert "/no/such/python: No such file" in errors.rpartition("Error: job")[2]


def test_waiting_is_reported_and_ctrl_c_cancels_the_jobs(submit):
    driver = submit(small_sweep(), job_extra_directives=["--hold"])
    assert "PENDING (JobHeldUser)" in driver.stderr.readline()
    assert len(queue()) == 2
    driver.send_signal(signal.SIGINT)
    errors = driver.communicate(timeout=20)[1]
    assert driver.returncode == 130, errors
