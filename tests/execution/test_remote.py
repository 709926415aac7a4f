"""Dask clusters in this process, on loopback, whose workers or scheduler are of no use."""

import asyncio
import contextlib
import logging
import os
import socket
import threading
from functools import partial

import dask
import distributed
import psutil
import pytest

import toy_tasks as toys
from gibbsga import WorkError
from gibbsga.execution import cluster, dispatch, node, remote, threads, watch, worker
from gibbsga.execution.remote import existing_workers
from gibbsga.execution.servers import LOOPBACK, JobWorker, PrivateScheduler
from support import listening, wait_until

NAP = partial(toys.nap, 0.01)


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(remote, "_TEND_SECONDS", 0.05)
    monkeypatch.setattr(dispatch, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0.05)
    monkeypatch.setattr(watch, "LOOKS_TO_GIVE_UP", 40)
    monkeypatch.setattr(cluster, "_BRIEF_SECONDS", 0)
    monkeypatch.setattr(worker, "_IDLE_SECONDS", 0.1)
    monkeypatch.setattr(threads, "_GRACE_SECONDS", 0.05)


@contextlib.contextmanager
def one_worker(kind=JobWorker, **options):
    common = {"host": "127.0.0.1", "dashboard_address": LOOPBACK}
    options = common | {"nthreads": 1, "memory_limit": "auto"} | options
    with (
        distributed.SpecCluster(
            {"only": {"cls": kind, "options": options}},
            {"cls": PrivateScheduler, "options": common | {"port": 0}},
        ) as spec,
        distributed.Client(spec, set_as_default=False) as client,
        existing_workers(client) as workers,
    ):
        yield spec, workers


def test_there_are_no_status_pages():
    before = listening()
    with one_worker() as (spec, _):
        assert listening() - before == {spec.scheduler.port, spec.workers["only"].port}


def test_a_jobs_worker_does_not_pause_near_its_memory_limit():
    with one_worker(memory_limit="1MB") as (spec, workers):
        assert toys.results(workers, [partial(toys.nap, 0.3)] * 2)
        assert spec.workers["only"].status.name == "running"


def test_another_worker_that_has_paused_is_reported_and_given_up(caplog):
    with one_worker(distributed.Worker, memory_limit="1MB") as (spec, workers):
        wait_until(lambda: spec.workers["only"].status.name == "paused")
        with pytest.raises(WorkError, match="is paused, as its memory is nearly full"):
            toys.results(workers, [NAP])
    assert "nothing has finished" in caplog.text


@pytest.mark.parametrize("busy", [False, True])
def test_the_wait_for_a_worker_is_explained_and_has_a_limit(monkeypatch, caplog, busy):
    monkeypatch.setattr(watch, "_LOOKS_FOR_WORKERS", 20)
    released = threading.Event()
    with one_worker() as (spec, workers):
        if busy:
            spec.workers["only"].executor.submit(released.wait)
        else:
            spec.sync(spec.workers["only"].close)
        try:
            with pytest.raises(WorkError, match="no worker has taken a task for"):
                toys.results(workers, [NAP])
        finally:
            released.set()
    assert ("busy with other work" if busy else "the scheduler has no workers") in caplog.text


def test_a_task_that_hangs_on_a_worker_is_named():
    with one_worker() as (spec, workers):
        with pytest.raises(WorkError, match=r"toy_tasks.py, line \d+, in hang"):
            toys.results(workers, [toys.hang])
        wait_until(lambda: not spec.workers["only"].gibbsga_nodes, 20)


def test_a_worker_runs_python_in_processes_and_ends_them_afterwards(tmp_path, monkeypatch):
    monkeypatch.setattr(node, "_START_SECONDS", 0.1)
    monkeypatch.setattr(watch, "LOOK_SECONDS", 60)
    before = set(psutil.Process().children())
    with one_worker(nthreads=2) as (_, workers):
        assert len(set(toys.results(workers, toys.meeting(tmp_path, 2), 1.0)) - {os.getpid()}) == 2
        wait_until(lambda: set(psutil.Process().children()) <= before, 20)


@pytest.mark.parametrize("silent", [False, True])
def test_a_worker_that_cannot_be_reached_is_reported(monkeypatch, silent):
    monkeypatch.setattr(remote, "_PROBE_SECONDS", 0.7)
    with socket.socket() as blocked, dask.config.set({"distributed.comm.timeouts.connect": "2s"}):
        blocked.bind(("127.0.0.1", 0))
        if silent:
            blocked.listen()
        address = f"tcp://127.0.0.1:{blocked.getsockname()[1]}"
        with (
            one_worker(contact_address=address) as (_, workers),
            pytest.raises(WorkError, match=f"cannot reach a worker's port, {address}"),
        ):
            toys.results(workers, [NAP])


def test_the_command_line_shows_none_of_dasks_own_messages(caplog):
    logger = logging.getLogger("distributed.client")
    with one_worker() as (spec, _), existing_workers(spec.scheduler_address) as workers:
        assert not logger.isEnabledFor(logging.CRITICAL)
        workers._client.loop.asyncio_loop.call_exception_handler({"message": "never retrieved"})
    assert "never retrieved" not in caplog.text
    assert logger.isEnabledFor(logging.WARNING)


def test_a_scheduler_that_stops_answering_is_reported_and_given_up(monkeypatch, caplog):
    monkeypatch.setattr(remote, "_MOST_SILENT_TENDS", 5)
    released = threading.Event()

    async def frozen(**request):
        await asyncio.to_thread(released.wait)
        return spec.scheduler.identity(**request)

    with one_worker() as (spec, workers):
        spec.scheduler.handlers["identity"] = frozen
        spec.scheduler._get_handler_cache.clear()
        try:
            with pytest.raises(WorkError, match="it has stopped answering"):
                toys.results(workers, [partial(toys.nap, 60)])
        finally:
            released.set()
    assert "waiting: the Dask scheduler does not answer" in caplog.text


def test_workers_that_keep_retiring_before_a_task_ends_are_given_up(monkeypatch):
    monkeypatch.setattr(remote, "_MOST_TURNOVERS", 0)
    with (
        one_worker(lifetime="1s") as (_, workers),
        pytest.raises(WorkError, match="1 workers ended with no task finished"),
    ):
        toys.results(workers, [partial(toys.nap, 60)])
