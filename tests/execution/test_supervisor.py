"""The supervisor, with stand-in commands that print what the real ones do.

The output of Slurm 22.05, Grid Engine 8.1.9 and HTCondor 25.7's condor_q was recorded from them.
That of PBS, Torque, LSF and condor_submit, and Slurm's banner, is as sites have published it.
Only ids and names are changed.
"""

import asyncio
import contextlib
import os
import re
import signal
import ssl
import subprocess
import sys
import time
from functools import partial
from typing import NamedTuple

import distributed
import psutil
import pytest

import toy_tasks as toys
from gibbsga import WorkError
from gibbsga.execution import batch_queue, cluster, supervisor
from gibbsga.execution.job_scripts import JobTemplate
from gibbsga.execution.jobs import batch_workers
from support import has_ended, listening, slow, small_sweep, start, wait_until, write_toml


class Output(NamedTuple):
    commands: str  # that submit, list and cancel
    submitted: str
    heading: str
    waiting: str
    dead: str | None
    id: str = "$id"


BANNER = """\
-----------------------------------------------------------------
          Welcome to the Lonestar 5 Supercomputer
-----------------------------------------------------------------
--> Verifying valid submit host (login1)...OK
"""
REAL = {
    "slurm": Output(
        "sbatch squeue scancel",
        BANNER + "Submitted batch job $id",
        "",
        "$id PENDING (JobHeldUser) in only",
        "$id PENDING (PartitionTimeLimit) in only",
    ),
    "sge": Output(
        "qsub qstat qdel",
        'Your job $id ("j.sh") has been submitted',
        "job-ID  prior   name       user         state submit/start at     queue\n-------",
        "    $id 0.00000 Eqw        Eqw          hqw   01/02/2027 18:24:07               1",
        "    $id 0.25000 j.sh       root         Eqw   01/02/2027 18:24:07               1",
    ),
    "torque": Output(
        "qsub qstat qdel",
        "$id.zam285.zam.kfa-juelich.de",
        "Job ID               Username Queue    Jobname    SessID NDS   TSK Memory Time  S Time",
        "$id.zam285.zam.kfa-j someone  batch    C            --      1  --    --  01:00 Q   --",
        "$id.zam285.zam.kfa-j someone  batch    New_Script  16522    1  -- 1000mb 00:00 C 00:00",
        "$id.zam285.zam.kfa-juelich.de",
    ),
    "pbs": Output(
        "qsub qstat qdel",
        "$id.service0",
        "\nservice0:\nJob ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S",
        "$id.service0    someone  clu_stan hello.sh      --    1   1    1gb 01:00 Q   --",
        None,
        "$id.service0",
    ),
    "lsf": Output(
        "bsub bjobs bkill",
        "Job <$id> is submitted to default queue <research-rh74>.",
        "JOBID     USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME",
        "$id       x123    PEND  8nh        lxplus023.c             run_76.sh  Nov 25 00:42",
        None,
    ),
    "htcondor": Output(
        "condor_submit condor_q condor_rm",
        "Submitting job(s).\n1 job(s) submitted to cluster $id.",
        "",
        "$id.0 5 1 via condor_hold (by user me)",
        "$id.0 5 7 Error from slot1@node: Failed to open '/no/x' as standard output",
    ),
}
AWAY = "sbatch: error: Batch job submission failed: Unable to contact slurm controller"


class Site:
    """Three commands on the PATH. Jobs are numbered from 101, and never run."""

    def __init__(self, folder, system, **changes):
        self.folder, self.output = folder, REAL[system]._replace(**changes)
        job = {"cores": 1, "memory": "1GB"} | ({"disk": "1GB"} if system == "htcondor" else {})
        table = {"system": system, "jobs": 2, "job": job, "scheduler": {"host": "127.0.0.1"}}
        self.file = write_toml(folder / "cluster.toml", table)
        (folder / "ids").touch()
        submit, listing, cancel = self.output.commands.split()
        bodies = {
            submit: "id=$((101 + $(wc -l <ids))); echo $id >>ids; . ./submit.after\n"
            f"cat <<END\n{self.output.submitted}\nEND",
            listing: f"cat <<END\n{self.output.heading}\nEND\n"
            f"for id in $(cat ids); do cat <<END\n{self.output.waiting}\nEND\ndone",
            cancel: 'echo "$@" >>cancelled',
        }
        for role, (name, body) in zip(["submit", "list", "cancel"], bodies.items(), strict=True):
            lines = ["#!/bin/sh", f"cd {folder}", f'echo "$@" >>{role}.calls', f". ./{role}", body]
            (folder / name).write_text("\n".join(lines) + "\n")
            (folder / name).chmod(0o755)
        self.first("", "submit", "submit.after", "list", "cancel")

    def first(self, script, *roles):
        """Have commands run this before their own work."""
        for role in roles:
            (self.folder / "next").write_text(script)
            (self.folder / "next").replace(self.folder / role)

    def read(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def cancelled(self):
        return set(" ".join(self.read("cancelled")).split())

    def ids(self):
        return {self.output.id.replace("$id", number) for number in self.read("ids")}

    @contextlib.contextmanager
    def supervised(self):
        self.template = JobTemplate(self.file, self.folder / "out")
        self.supervisor = supervisor.Supervisor(self.template, "tls://127.0.0.1:1")
        self.supervisor.start()
        try:
            yield
        finally:
            self.supervisor.stop()

    def run_until(self, condition, workers=()):
        names = {f"{self.template.name}-{number}" for number in workers}
        wait_until(lambda: self.supervisor.observe(names, names) or condition(), 30)

    def failure(self):
        with self.supervised(), pytest.raises(WorkError) as caught:
            self.run_until(lambda: False)
        return str(caught.value)


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(supervisor, "_STEP_SECONDS", 0.005)
    monkeypatch.setattr(supervisor, "_SHORTEST_PAUSE", 0.005)
    monkeypatch.setattr(supervisor, "_LONGEST_PAUSE", 0.02)
    monkeypatch.setattr(supervisor, "_CANCELLING_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "_BRIEF_SECONDS", 0)
    return lambda system="slurm", **changes: Site(tmp_path, system, **changes)


@pytest.mark.parametrize("system", REAL)
def test_waiting_jobs_are_reported_kept_and_cancelled(site, system, caplog):
    here = site(system)
    line = " ".join(here.output.waiting.replace("$id", "101").split())
    with here.supervised():
        here.run_until(lambda: len(here.read("list.calls")) > 4 and line in caplog.text)
    assert len(here.ids()) == 2
    assert here.cancelled() == here.ids()


@pytest.mark.parametrize("system", [name for name in REAL if REAL[name].dead])
def test_dead_jobs_that_stay_listed_end_the_sweep(site, system):
    here = site(system, waiting=REAL[system].dead)
    assert "will never run; the queue says:\n10" in here.failure()
    assert here.cancelled() == here.ids()


def test_jobs_that_vanish_are_reported_with_the_end_of_their_log(site):
    here = site(waiting="")
    here.first("echo no such python >out/jobs/any-$id.err", "submit.after")
    assert here.failure().endswith("any-105.err ends:\nno such python")


def test_lsf_may_call_an_empty_queue_an_error(site):
    here = site("lsf")
    here.first("echo No unfinished job found >&2; exit 255", "list")
    assert "It left no log" in here.failure()


@pytest.mark.parametrize("said", ["Submitted batch job $id on cluster mesa2", "$id;mesa2"])
def test_jobs_on_another_cluster_are_listed_and_cancelled_there(site, said):
    here = site(submitted=said, heading="CLUSTER: mesa2")
    with here.supervised():
        here.run_until(lambda: len(here.read("list.calls")) > 3)
    assert all(call.endswith("--clusters=mesa2") for call in here.read("list.calls"))
    assert here.cancelled() == {"--clusters=mesa2", "101", "102"}


def test_a_submission_that_names_no_job_is_not_repeated(site):
    here = site(submitted="Welcome to Example2")
    assert "names no job" in here.failure()
    assert len(here.ids()) == 1
    assert f"--name={here.template.name}" in here.cancelled()


def test_a_job_whose_submission_timed_out_is_cancelled_by_name(site, monkeypatch):
    monkeypatch.setattr(batch_queue, "_COMMAND_SECONDS", 0.5)
    here = site()
    # A site's wrapper, whose slow command would still submit the job afterwards.
    here.first("[ $id != 101 ] || { sleep 60 & echo $! >inner; wait; }", "submit.after")
    with here.supervised():
        here.run_until(lambda: len(here.ids()) == 3)
    assert here.cancelled() >= {"102", "103", f"--name={here.template.name}"}
    wait_until(lambda: has_ended(int(here.read("inner")[0])), 10)
    assert f"#SBATCH -J {here.template.name}\n" in here.template.script()


@pytest.mark.parametrize("system", ["slurm", "lsf"])
def test_a_refusal_is_shown(site, system):
    here = site(system)
    here.first("echo No such queue. Job not submitted. >&2; exit 255", "submit")
    assert f"failed: No such queue. Job not submitted.; correct {here.file}" in here.failure()


def test_a_missing_command_is_named(site, monkeypatch):
    here = site()
    monkeypatch.setenv("PATH", "")
    assert "`sbatch` is not installed here" in here.failure()


def test_a_controller_that_is_away_is_waited_for_at_the_start_and_later(site, caplog):
    here = site()
    here.first(f"echo {AWAY} >&2; exit 1", "submit", "list", "cancel")
    with here.supervised():
        here.run_until(lambda: len(here.read("submit.calls")) > 6)
        here.first("", "submit", "list", "cancel")
        here.run_until(lambda: len(here.supervisor._jobs) == 2)
        jobs = dict(here.supervisor._jobs)
        workers = [name.rpartition("-")[2] for name in jobs]
        here.run_until(lambda: all(job.working for job in jobs.values()), workers)

        here.first(f"echo {AWAY} >&2; exit 1", "submit", "list", "cancel")
        calls = len(here.read("submit.calls"))
        here.run_until(lambda: len(here.read("submit.calls")) > calls + 6)  # both workers are gone
        here.first("", "submit", "list", "cancel")
        here.run_until(lambda: len(here.ids()) == 4)
    assert "waiting for the batch system: `squeue` failed" in caplog.text
    assert here.cancelled() >= here.ids()


def test_queued_jobs_are_kept_while_the_controller_is_away(site):
    here = site()
    here.first(f"echo {AWAY} >&2; exit 1", "list")
    with here.supervised():
        here.run_until(lambda: len(here.read("list.calls")) > 6)
        assert (len(here.ids()), here.cancelled()) == (2, set())


def test_a_worker_that_cannot_be_reached_is_no_reason_to_wait_for_the_controller(site, monkeypatch):
    monkeypatch.setattr(supervisor, "_MOST_UNANSWERED", 5)
    here = site()
    here.first(f"echo {AWAY} >&2; exit 1", "list")
    with here.supervised(), pytest.raises(WorkError, match="long been out of reach"):
        wait_until(lambda: here.supervisor.observe({f"{here.template.name}-0"}, set()), 30)


def test_a_controller_that_stays_away_is_blamed(site, monkeypatch):
    monkeypatch.setattr(supervisor, "_MOST_UNANSWERED", 5)
    here = site()
    here.first(f"echo {AWAY} >&2; exit 1", "submit", "list")
    assert here.failure().startswith("the batch system has long been out of reach")


def test_jobs_that_cannot_be_cancelled_are_named(site, caplog):
    here = site()
    here.first("exit 8", "cancel")
    with here.supervised():
        here.run_until(lambda: len(here.ids()) == 2)
    assert caplog.text.split()[-3:] == ["scancel", "101", "102"]


def test_a_limit_on_jobs_leaves_the_others_at_work(site):
    here = site()
    here.first("[ ! -s ids ] || { echo QOSMaxSubmitJobPerUserLimit >&2; exit 1; }", "submit")
    with here.supervised():
        here.run_until(lambda: len(here.read("submit.calls")) > 3, workers=[0])
        time.sleep(0.2)
        here.run_until(lambda: True, workers=[0])
        assert len(here.read("submit.calls")) < 9
        assert not here.cancelled()


def test_jobs_whose_workers_are_dismissed_count_as_failures(site):
    here = site()
    with here.supervised(), pytest.raises(WorkError, match="a firewall"):  # noqa: PT012
        for number in range(9):
            here.supervisor.dismiss(f"{here.template.name}-{number}", "a firewall")
        here.run_until(lambda: False)
    assert here.cancelled() == here.ids()


def test_the_queue_is_asked_three_times_in_the_first_minute_for_the_users_jobs(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("LOGNAME", "someone")
    here = Site(tmp_path, "pbs")
    monkeypatch.setattr(time, "monotonic", lambda: 0)
    watcher = supervisor.Supervisor(JobTemplate(here.file, tmp_path), "tls://127.0.0.1:1")
    for second in range(61):
        monkeypatch.setattr(time, "monotonic", lambda now=second: now)
        watcher._step()
    assert here.read("list.calls") == ["-u someone"] * 3


def answers(port, security):
    """Whether Dask takes a request at this port from somebody with these keys, or with none."""

    async def ask():
        address = f"{'tls' if security else 'tcp'}://127.0.0.1:{port}"
        keys = security.get_connection_args("client") if security else {}
        if security:  # a stranger need not check whom it calls
            keys["ssl_context"].verify_mode = ssl.CERT_NONE
        async with distributed.rpc(address, connection_args=keys, timeout=1) as server:
            return await server.identity()

    with contextlib.suppress(OSError):
        return bool(asyncio.run(ask()))
    return False


def test_a_sweep_has_two_ports_and_they_take_only_its_own_keys(site, tmp_path, monkeypatch):
    here = site(waiting="$id RUNNING (None) in only")
    here.first('cp "$1" job-$id.sh', "submit.after")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    job = {"cores": 1, "memory": "1GB", "worker_extra_args": ["--host", "127.0.0.1"]}
    write_toml(here.file, {"system": "slurm", "job": job, "scheduler": {"host": "127.0.0.1"}})
    template, before = JobTemplate(here.file, tmp_path / "out"), listening()
    with batch_workers(template) as workers:
        wait_until(lambda: here.read("list.calls"))
        with psutil.Popen(["bash", tmp_path / "job-101.sh"], start_new_session=True) as shell:
            try:
                ((pid, *_),) = toys.results(workers, [partial(toys.nap, 0)])
                ports = (listening() - before) | listening(pid)
                assert len(ports) == 2
                assert template.keys.stat().st_mode & 0o077 == 0
                ours, theirs = workers._client.security, distributed.Security.temporary()
                for port in ports:
                    assert answers(port, ours)
                    assert not answers(port, theirs)
                    assert not answers(port, None)
            finally:
                os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT], ids=["hang-up", "keys"])
def test_no_signal_strands_a_job_or_leaves_the_keys(site, tmp_path, number):
    here = site()
    here.first("[ $id = 101 ] || sleep 0.5", "submit.after")  # the first signal comes meanwhile
    here.first("sleep 0.5", "cancel")
    sweep, out = write_toml(tmp_path / "sweep.toml", small_sweep()), tmp_path / "out"
    options = {
        "start_new_session": True,
        "preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    }
    with start("run", sweep, "--out", out, "--cluster", here.file, **options) as driver:
        try:
            wait_until(lambda: len(here.ids()) == 2)
            assert (out / ".tls").exists()
            if number == signal.SIGHUP:
                driver.stderr.close()  # there is no terminal left to write to
            while not here.read("cancel.calls") and driver.poll() is None:
                os.killpg(driver.pid, number)
                time.sleep(0.05)
            assert driver.wait(60) == 130
        finally:
            driver.kill()
    assert here.cancelled() == {"101", "102"}
    assert not (out / ".tls").exists()


# The command, on a file system that goes away once the jobs are queued. A pipe that nobody reads
# stands in for that, and takes the log too if the log is on it.
STALLING = """
import os, time
from gibbsga.cli.commands import main
from gibbsga.execution import driver, stalls, watch

def save(*_):
    while len(open("ids").readlines()) < 2:
        time.sleep(0.01)
    watch.LOOK_SECONDS, watch.LOOKS_TO_GIVE_UP, pipe = 0.01, 20, os.pipe()[1]
    os.write(os.dup2(pipe, 2) if {log_too} else pipe, bytes(10**7))

driver._SAVE_SECONDS, driver.Driver._save = 0, save
watch.LOOK_SECONDS, watch.LOOKS_TO_GIVE_UP, stalls._FAREWELL_SECONDS = 0.2, 10**6, 2
main()
"""


@pytest.mark.parametrize("log_too", [False, slow(True)])
def test_a_driver_that_is_stuck_says_so_cancels_its_jobs_and_ends(site, tmp_path, log_too):
    here, sweep = site(), write_toml(tmp_path / "sweep.toml", small_sweep())
    script = STALLING.format(log_too=log_too)
    command = [sys.executable, "-c", script, "run", sweep, "--cluster", here.file]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=100, check=False)
    assert (ended.returncode, here.cancelled()) == (1, {"101", "102"})
    if not log_too:
        *_, warning, error = ended.stderr.decode().splitlines()
        assert re.match(r"nothing has advanced .* held up at .*driver.py.*the limit is", warning)
        assert re.match(r"Error: nothing has advanced .* check that the file system", error)
