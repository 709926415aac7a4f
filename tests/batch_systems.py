"""What the tests on real batch systems share."""

import contextlib
import os
import shlex
import subprocess
import time
from unittest import mock

import psutil

import gibbsga
from gibbsga.execution import supervisor
from support import (
    assert_same_stores,
    cli,
    own_optimiser,
    small_sweep,
    start,
    wait_until,
    write_toml,
)

PATIENCE = 600  # seconds. Nothing depends on how fast the machine is, unless it hangs


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


class Site:
    """Runs commands on two jobs of a batch system."""

    def __init__(self, folder, system, **defaults):
        self.folder, self._system, self._defaults, self.drivers = folder, system, defaults, []

    def _cluster_file(self, prologue=(), **job):
        # Grid Engine's jobs do not inherit the environment.
        path = f"export PYTHONPATH={shlex.quote(os.environ.get('PYTHONPATH', ''))}"
        own = {"cores": 1, "memory": "1GB", "job_script_prologue": [path, *prologue]}
        job = self._defaults | own | {"worker_extra_args": ["--host", "127.0.0.1"]} | job
        cluster = {
            "system": self._system,
            "jobs": 2,
            "job": job,
            "scheduler": {"host": "127.0.0.1"},
        }
        return write_toml(self.folder / "cluster.toml", cluster)

    def start(self, *command, **job):
        self.drivers.append(
            start(*command, "--cluster", self._cluster_file(**job), cwd=self.folder)
        )
        return self.drivers[-1]

    def failure(self, **job):
        """The last words of a sweep that cannot run, with the supervisor's pauses shortened."""
        command = run(small_sweep(), self.folder / "out")
        with mock.patch.multiple(supervisor, _SHORTEST_PAUSE=1, _LONGEST_PAUSE=1):
            result = cli(*command, "--cluster", self._cluster_file(**job))
        assert result.exit_code == 1
        return result.stderr.rpartition("Error: ")[2]


@contextlib.contextmanager
def leaving_nothing(site, live_jobs):
    try:
        yield site
    finally:
        for driver in site.drivers:
            driver.terminate()  # so that it cancels its jobs
            driver.wait(PATIENCE)
    wait_until(lambda: not live_jobs(), PATIENCE)
    assert not list(site.folder.rglob(".tls"))


def run(sweep, out):
    return "run", write_toml(out.parent / "sweep.toml", sweep), "--out", out


def check_that_a_killed_job_is_replaced(site, cancel_command):
    """A user's optimiser, whose files the jobs cannot read, holds the sweep up meanwhile."""
    out, gate = site.folder / "Zoë's runs: $HOME, 100%", site.folder / "gate"
    gate.mkdir()
    sweep = small_sweep(optimisers={"own": own_optimiser(site.folder) | {"gate": str(gate)}})
    command, sources = run(sweep, out), list(site.folder.glob("*.py"))
    driver = site.start(*command, prologue=[shlex.join(["rm", "-f", *map(str, sources)])])

    def await_(condition):
        wait_until(lambda: condition() or driver.poll() is not None or time.sleep(0.2), PATIENCE)
        assert driver.poll() is None, driver.communicate()[1]

    def connected():
        return [log for log in out.glob("jobs/*") if "Registered to" in log.read_text()]

    await_(lambda: len(connected()) >= 2 and list(gate.iterdir()))
    assert not any(source.exists() for source in sources)
    assert "tls://127.0.0.1" in connected()[0].read_text()
    assert (out / ".tls").stat().st_mode & 0o077 == 0
    links = psutil.Process(driver.pid).net_connections()
    assert [link.laddr.ip for link in links if link.status == "LISTEN"] == ["127.0.0.1"]

    job_id = next(gate.iterdir()).stem  # it is in the middle of a run
    output(cancel_command, job_id)
    await_(lambda: len(connected()) >= 3)
    (gate / "open").touch()
    errors = driver.communicate(timeout=PATIENCE)[1]
    assert driver.returncode == 0, errors
    assert f"job {job_id} ended" in errors
    assert "Traceback" not in errors

    own_optimiser(site.folder)
    gibbsga.run(command[1], site.folder / "laptop")
    assert_same_stores(out, site.folder / "laptop", ["own"])
