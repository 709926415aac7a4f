"""Threads and child processes on one machine, and the watch that dispatch keeps over them."""

import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import psutil
import pytest

import toy_tasks as toys
from gibbsga import WorkError
from gibbsga.execution import child, dispatch, node, threads, watch
from gibbsga.execution.node import local_workers, processes_that_pay
from support import ROOT, has_ended, wait_until

PLENTY = 1e12


@pytest.mark.parametrize(
    ("cores", "share", "seconds", "memory", "processes"),
    [
        (2, 0.1, 40, PLENTY, 1),  # the paper's sweep on a laptop
        (128, 0.1, 40, PLENTY, 2),  # on a node, where more would not repay their imports
        (128, 0.1, 4e4, PLENTY, 32),
        (128, 0.56, 1, PLENTY, 1),  # a few small runs
        (2, 0.56, 40, PLENTY, 2),
        (128, 1, 4e4, PLENTY, 128),
        (128, 1, 4e4, 4e9, 8),
        (1, 1, 4e4, PLENTY, 1),
    ],
)
def test_processes_start_only_if_they_pay(cores, share, seconds, memory, processes):
    assert processes_that_pay(cores, share, seconds, memory) == processes


def test_kernels_get_a_thread_for_each_core_and_no_port(tmp_path):
    before = psutil.Process().net_connections()
    with local_workers(128, PLENTY) as workers:
        assert set(toys.results(workers, toys.meeting(tmp_path, 128))) == {os.getpid()}
        assert set(psutil.Process().net_connections()) <= set(before)


def test_cheap_python_runs_alone_in_one_child_however_dear_it_was_guessed_to_be(monkeypatch):
    monkeypatch.setattr(node, "_TRIAL_SECONDS", 30)
    with local_workers(8, PLENTY) as workers:
        naps = toys.results(workers, [partial(toys.nap, 0.01)] * 5, 1.0, seconds=1e6)
        (only,) = workers._children
    assert {pid for pid, *_ in naps} == {only.pid}
    assert all(earlier[2] <= later[1] for earlier, later in itertools.pairwise(naps))


def test_dear_python_gets_processes_however_cheap_it_was_guessed_to_be(tmp_path, monkeypatch):
    monkeypatch.setattr(node, "_START_SECONDS", 0.1)
    (tmp_path / "meeting").mkdir()
    before = set(psutil.Process().children())
    with local_workers(2, PLENTY) as workers:
        pids = toys.results(workers, toys.meeting(tmp_path / "meeting", 2), 1.0, seconds=1e-6)
        assert len(set(pids)) == 2
        children = set(psutil.Process().children()) - before
        assert len(children) == 2
        assert not any(process.net_connections("inet") for process in children)

        wait_until(lambda: all(process.ready for process in workers._children))
        assert toys.results(workers, [partial(toys.die_once, tmp_path / "died")]) == ["survived"]
        monkeypatch.setattr(dispatch, "_MOST_ATTEMPTS", 1)
        with pytest.raises(WorkError, match=r"1 task.* its process died each time \(signal 9"):
            toys.results(workers, [toys.die])
    assert set(psutil.Process().children()) <= before


def test_threads_carry_on_if_no_process_starts(monkeypatch, caplog):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    with local_workers(2, PLENTY) as workers:
        assert len(toys.results(workers, [partial(toys.nap, 0.05)] * 4, 0.6, seconds=100)) == 4
    assert caplog.text.count("a worker process did not start") == 1


def limit_threads(monkeypatch, count):
    start, before = threading.Thread.start, set(threading.enumerate())

    def limited(thread):
        if len(set(threading.enumerate()) - before) >= count:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", limited)


@pytest.mark.parametrize("count", [1, 3])
def test_a_limit_on_threads_only_slows_a_sweep(monkeypatch, count):
    limit_threads(monkeypatch, count)
    with local_workers(16, PLENTY) as workers:
        assert len(toys.results(workers, [partial(toys.nap, 0.02)] * 6)) == 6


@pytest.mark.slow
@pytest.mark.parametrize("forked", [False, True])
def test_an_optimisers_own_processes_neither_hide_a_death_nor_outlast_the_sweep(forked):
    def helper():
        (pid,) = toys.results(workers, [partial(toys.leave_a_helper, forked)], 1.0)
        return psutil.Process(pid)

    with local_workers(1, PLENTY) as workers:
        orphan = helper()
        try:
            orphan.parent().kill()
            wait_until(lambda: not workers._children, 10)
        finally:
            orphan.kill()
        last = helper()
    wait_until(lambda: has_ended(last.pid), 10)


def test_no_child_outlives_a_killed_driver_even_with_its_gil_held(tmp_path):
    script = f"""
import os, pathlib, functools, toy_tasks as toys
from gibbsga.execution.node import local_workers
print("the script runs once", flush=True)
hold = functools.partial(toys.hold_the_gil, pathlib.Path({str(tmp_path / "held")!r}))
with local_workers(2, 1e12) as workers:
    toys.results(workers, [functools.partial(toys.in_a_child, hold, os.getpid())] * 9999, 0.6)
"""
    (tmp_path / "script.py").write_text(script)
    path = os.pathsep.join([str(ROOT / "tests"), *sys.path])
    options = {"env": os.environ | {"PYTHONPATH": path}, "stdout": subprocess.PIPE, "text": True}
    with psutil.Popen([sys.executable, tmp_path / "script.py"], **options) as driver:
        try:
            wait_until((tmp_path / "held").exists)
            children = driver.children()
            for process in children:
                process.send_signal(signal.SIGINT)  # as Ctrl-C does; it is the driver's to handle
            time.sleep(0.1)
            assert driver.children() == children
        finally:
            driver.kill()
        assert len(children) == 2
        assert driver.communicate(timeout=20)[0] == "the script runs once\n"  # all have closed it


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(dispatch, "_POLL_SECONDS", 0.005)
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0.02)
    monkeypatch.setattr(watch, "LOOKS_TO_GIVE_UP", 25)
    monkeypatch.setattr(threads, "_GRACE_SECONDS", 0.05)


@pytest.mark.usefixtures("impatient")
def test_a_long_run_is_reported_and_left_to_finish(caplog):
    with local_workers(1, PLENTY) as workers:
        assert toys.results(workers, [partial(toys.nap, 1.5)])
    assert "a long run or search is still advancing" in caplog.text


@pytest.mark.usefixtures("impatient")
def test_a_task_that_hangs_is_named_and_ended(caplog):
    before, place = set(threading.enumerate()), r"toy_tasks.py, line \d+, in hang"
    with (
        pytest.raises(WorkError, match=f"nothing has advanced .*{place}"),
        local_workers(1, PLENTY) as workers,
    ):
        toys.results(workers, [toys.hang])
    assert "in hang, and does not advance" in caplog.text
    wait_until(lambda: set(threading.enumerate()) <= before, 10)


@pytest.mark.usefixtures("impatient")
def test_users_code_that_hangs_with_the_gil_held_is_named_and_ended(tmp_path, monkeypatch, caplog):
    """In this process it would stop the watch too, and then finish as if nothing were wrong."""
    monkeypatch.setattr(child, "_MOST_MISSED_REPORTS", 0.05)
    held, look, before = tmp_path / "held", watch.TaskWatch.wait, set(psutil.Process().children())
    # A child may take any time to start.
    monkeypatch.setattr(watch.TaskWatch, "wait", lambda self: held.exists() and look(self))
    with pytest.raises(WorkError, match="holds the GIL"), local_workers(1, PLENTY) as workers:
        toys.results(workers, [partial(toys.hold_the_gil, held)], 1.0)
    assert "in your optimiser, and does not advance" in caplog.text
    assert set(psutil.Process().children()) <= before


@pytest.mark.usefixtures("impatient")
def test_a_thread_that_never_starts_is_named_and_given_up(monkeypatch):
    limit_threads(monkeypatch, 0)
    with local_workers(1, PLENTY) as workers, pytest.raises(WorkError, match="start new thread"):
        toys.results(workers, [toys.hang])


@pytest.mark.usefixtures("impatient")
def test_a_process_that_hangs_as_it_starts_is_named_and_given_up(monkeypatch, tmp_path):
    python = tmp_path / "python"
    python.write_text("#!/bin/sh\nexec sleep 60\n")
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    with (
        local_workers(1, PLENTY) as workers,
        pytest.raises(WorkError, match="waits for a worker process to start"),
    ):
        toys.results(workers, [toys.hang], 1.0)


@pytest.mark.usefixtures("impatient")
def test_tasks_that_keep_failing_are_no_progress(caplog):
    with local_workers(1, PLENTY) as workers, pytest.raises(WorkError):
        toys.results(workers, [partial(toys.fail_after, 0.04)] * 20)
    assert "tasks are failing, the last because of ValueError: planted" in caplog.text


def test_a_pause_of_any_length_is_not_taken_for_a_hang(monkeypatch, caplog):
    """After Ctrl-Z and `fg`, the clock has jumped and nothing has advanced."""
    clock, began = time.monotonic, time.monotonic()
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 1e6 * (clock() > began + 0.1))
    with local_workers(1, PLENTY) as workers:
        assert toys.results(workers, [partial(toys.sleep, 0.7)]) == [None]
    assert not caplog.text


def test_a_child_that_dies_in_the_middle_of_a_result_is_replaced(tmp_path):
    with local_workers(1, PLENTY) as workers:
        task = partial(toys.die_once_in_reply, tmp_path / "died")
        assert toys.results(workers, [task], 1.0) == ["survived"]


def test_a_child_says_where_its_task_hangs():
    process = child.Child(print, lambda _: None)
    try:
        process.start(0, pickle.dumps(toys.hang))
        wait_until(lambda: process.activity().states[0].endswith("in hang"), 30)
    finally:
        process.kill()
        process.wait()
    assert process.end.startswith("signal 9")
