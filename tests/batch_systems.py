"""What the tests on real batch systems share."""

import contextlib
import os
import subprocess

import psutil
import xarray as xr

import gibbsga
from support import small_sweep, start, stored, wait_until, write_toml

LONG = small_sweep(generations=1_000_000)


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@contextlib.contextmanager
def submitting(folder, system, live_jobs, **defaults):
    """Gives a function that starts a command on two jobs, and checks that it leaves nothing."""
    drivers = []

    def submit(*command, **job):
        # Grid Engine's jobs do not inherit the environment.
        path = f"export PYTHONPATH={os.environ.get('PYTHONPATH', '')}"
        own = {"cores": 1, "memory": "1GB", "job_script_prologue": [path]}
        job = defaults | own | {"worker_extra_args": ["--host", "127.0.0.1"]} | job
        cluster = {"system": system, "jobs": 2, "job": job, "scheduler": {"host": "127.0.0.1"}}
        file = write_toml(folder / "cluster.toml", cluster)
        drivers.append(start(*command, "--cluster", file, cwd=folder))
        return drivers[-1]

    try:
        yield submit
    finally:
        for driver in drivers:
            driver.kill()
    wait_until(lambda: not live_jobs(), 30)
    assert not list(folder.rglob(".tls"))


def run(sweep, out):
    return "run", write_toml(out.parent / "sweep.toml", sweep), "--out", out


def check_that_a_killed_job_is_replaced(submit, out, kill, **job):
    def connected():
        return [log for log in out.glob("jobs/*") if "Registered to" in log.read_text()]

    driver = submit(*run(LONG, out), **job)
    wait_until(lambda: len(connected()) == 2 and "instances" in driver.stderr.readline())
    assert "tls://127.0.0.1" in connected()[0].read_text()
    assert (out / ".tls").stat().st_mode & 0o077 == 0
    links = psutil.Process(driver.pid).net_connections()
    (port,) = [link.laddr for link in links if link.status == "LISTEN"]
    assert port.ip == "127.0.0.1"

    job_id = kill()
    errors = driver.communicate(timeout=300)[1]
    assert driver.returncode == 0, errors
    assert f"job {job_id} ended" in errors
    assert "Traceback" not in errors
    assert len(connected()) == 3
    gibbsga.run(LONG, out.parent / "laptop")
    xr.testing.assert_identical(stored(out), stored(out.parent / "laptop"))
