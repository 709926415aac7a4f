"""What the tests on real batch systems share."""

import contextlib
import os
import subprocess
from unittest import mock

import psutil
import xarray as xr

import gibbsga
from gibbsga.execution import supervisor
from support import cli, small_sweep, start, stored, wait_until, write_toml

LONG = small_sweep(generations=1_000_000)


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


class Site:
    """Runs commands on two jobs of a batch system."""

    def __init__(self, folder, system, **defaults):
        self.folder, self._system, self._defaults, self.drivers = folder, system, defaults, []

    def _cluster_file(self, job):
        # Grid Engine's jobs do not inherit the environment.
        path = f"export PYTHONPATH={os.environ.get('PYTHONPATH', '')}"
        own = {"cores": 1, "memory": "1GB", "job_script_prologue": [path]}
        job = self._defaults | own | {"worker_extra_args": ["--host", "127.0.0.1"]} | job
        cluster = {
            "system": self._system,
            "jobs": 2,
            "job": job,
            "scheduler": {"host": "127.0.0.1"},
        }
        return write_toml(self.folder / "cluster.toml", cluster)

    def start(self, *command, **job):
        self.drivers.append(start(*command, "--cluster", self._cluster_file(job), cwd=self.folder))
        return self.drivers[-1]

    def failure(self, **job):
        """The last words of a sweep that cannot run, with the supervisor's pauses shortened."""
        command = run(small_sweep(), self.folder / "out")
        with mock.patch.multiple(supervisor, _SHORTEST_PAUSE=1, _LONGEST_PAUSE=1):
            result = cli(*command, "--cluster", self._cluster_file(job))
        assert result.exit_code == 1
        return result.stderr.rpartition("Error: ")[2]


@contextlib.contextmanager
def leaving_nothing(site, live_jobs):
    try:
        yield site
    finally:
        for driver in site.drivers:
            driver.kill()
    wait_until(lambda: not live_jobs(), 30)
    assert not list(site.folder.rglob(".tls"))


def run(sweep, out):
    return "run", write_toml(out.parent / "sweep.toml", sweep), "--out", out


def check_that_a_killed_job_is_replaced(site, kill):
    out = site.folder / "Zoë's runs: $HOME, 100%"

    def connected():
        return [log for log in out.glob("jobs/*") if "Registered to" in log.read_text()]

    driver = site.start(*run(LONG, out))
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
