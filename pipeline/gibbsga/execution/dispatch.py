"""Feeding tasks to a Dask cluster, a bounded number at a time, and surviving their failures."""

import asyncio
import concurrent.futures
import pickle
import queue
import time
import uuid
from collections.abc import Callable, Generator, Iterable
from typing import Any, NamedTuple

import distributed

from gibbsga.errors import InputError, WorkError
from gibbsga.execution.cluster import Workers
from gibbsga.version import __version__, source_digest

_TASKS_PER_CORE = 3  # enough that no core waits while the driver writes
_POLL_SECONDS = 0.2
_MOST_ATTEMPTS = 3  # in each of which Dask itself outlives a few dead workers
_MOST_FAILURES = 20  # in a row; after so many, the rest would fail too


Outcome = concurrent.futures.Future[Any]


class Task(NamedTuple):
    call: Callable[..., Any]  # picklable, and takes a checkpoint
    seconds: float  # estimated
    items: int  # runs or instances
    receive: Callable[[Any], None]  # takes the result, in the driver


def _remote_entry() -> Callable[[str, bytes], Any]:
    """The function that workers run. Being local, it travels by value, and so can speak up on
    a worker that has another gibbsga or none."""

    def gibbsga_task(expected: str, payload: bytes) -> Any:
        worker = distributed.get_worker()
        try:
            from gibbsga import version

            installed = f"{version.__version__} (source {version.source_digest()})"
        except (ImportError, AttributeError):
            installed = "missing"
        if installed != expected:
            return False, f"gibbsga is {installed} on worker {worker.name}, but {expected} here"
        state = worker.state.tasks[worker.get_current_task()]

        def checkpoint() -> None:
            # Dask cannot stop a running task; it can only let the task find out.
            if state.state == "cancelled" or worker.status.name.startswith("clos"):
                raise distributed.Reschedule

        return True, pickle.loads(payload)(checkpoint)

    return gibbsga_task


async def _fetch(future: "distributed.Future[Any]") -> Any:
    """Download in the client's own loop, so that a slow link or a lost worker holds up nothing."""
    try:
        return await future
    except Exception as error:
        return error


def dispatch(workers: Workers, tasks: Iterable[Task]) -> Generator[Task | None, None, None]:
    """Yield each task once its result is received, and None at least every 0.2 s meanwhile.

    A failing task does not stop the others: the WorkError comes when they have finished.
    """
    waiting, entry = iter(tasks), _remote_entry()
    loop: Any = workers.client.loop
    version = f"{__version__} (source {source_digest()})"
    in_flight: dict[Outcome, tuple[distributed.Future[Any], Task, int]] = {}
    finished: queue.SimpleQueue[Outcome] = queue.SimpleQueue()
    failures: list[str] = []
    failures_in_a_row, next_tending = 0, 0.0

    def submit(task: Task, attempt: int) -> None:
        key = f"gibbsga-{uuid.uuid4().hex}"
        future = workers.client.submit(entry, version, pickle.dumps(task.call), key=key)
        outcome = asyncio.run_coroutine_threadsafe(_fetch(future), loop.asyncio_loop)
        in_flight[outcome] = future, task, attempt
        outcome.add_done_callback(finished.put)

    try:
        while failures_in_a_row < _MOST_FAILURES:
            if time.monotonic() >= next_tending:
                workers.tend()
                next_tending = time.monotonic() + 1
            while len(in_flight) < _TASKS_PER_CORE * max(workers.cores, 1) and (
                task := next(waiting, None)
            ):
                submit(task, 1)
            if not in_flight:
                break
            try:
                outcome = finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                yield None
                continue
            _, task, attempt = in_flight.pop(outcome)
            if isinstance(error := outcome.result(), Exception):
                if isinstance(error, distributed.KilledWorker) and attempt < _MOST_ATTEMPTS:
                    submit(task, attempt + 1)
                else:
                    failures.append(_describe(error))
                    failures_in_a_row += 1
                continue
            accepted, result = outcome.result()
            if not accepted:
                raise InputError(f"{result}; install the same version on every worker")
            task.receive(result)
            failures_in_a_row = 0
            yield task
    finally:
        for outcome, (future, _, _) in in_flight.items():
            outcome.cancel()
            future.release()
    if failures:
        raise WorkError(f"{len(failures)} task(s) failed, the first because {failures[0]}")


def _describe(error: Exception) -> str:
    if isinstance(error, distributed.KilledWorker):
        return "each worker that ran it died; give jobs more memory or a longer walltime"
    if isinstance(error, WorkError):
        return str(error)
    return f"of {type(error).__name__}: {error}"
