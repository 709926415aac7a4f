"""Feeding tasks to a Dask cluster, a bounded number at a time, and surviving their failures."""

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


def dispatch(workers: Workers, tasks: Iterable[Task]) -> Generator[Task | None, None, None]:
    """Yield each task once its result is received, and None at least every 0.2 s meanwhile.

    A failing task does not stop the others: the WorkError comes when they have finished.
    """
    waiting, entry = iter(tasks), _remote_entry()
    version = f"{__version__} (source {source_digest()})"
    in_flight: dict[distributed.Future[Any], tuple[Task, int]] = {}
    finished: queue.SimpleQueue[distributed.Future[Any]] = queue.SimpleQueue()
    failures: list[str] = []
    failures_in_a_row, next_tending = 0, 0.0

    def submit(task: Task, attempt: int) -> None:
        key = f"gibbsga-{uuid.uuid4().hex}"
        future = workers.client.submit(entry, version, pickle.dumps(task.call), key=key)
        in_flight[future] = task, attempt
        future.add_done_callback(finished.put)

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
                future = finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                yield None
                continue
            task, attempt = in_flight[future]
            try:
                accepted, result = future.result(timeout=_POLL_SECONDS)
            except Exception as error:
                if future.status in ("pending", "lost", "finished"):
                    finished.put(future)  # its worker died holding it, or it is still on its way
                    yield None
                    continue
                del in_flight[future]
                if isinstance(error, distributed.KilledWorker) and attempt < _MOST_ATTEMPTS:
                    submit(task, attempt + 1)
                else:
                    failures.append(_describe(error))
                    failures_in_a_row += 1
                continue
            del in_flight[future]
            if not accepted:
                raise InputError(f"{result}; install the same version on every worker")
            task.receive(result)
            failures_in_a_row = 0
            yield task
    finally:
        for future in in_flight:
            future.release()
    if failures:
        raise WorkError(f"{len(failures)} task(s) failed, the first because {failures[0]}")


def _describe(error: Exception) -> str:
    if isinstance(error, distributed.KilledWorker):
        return "each worker that ran it died; give jobs more memory or a longer walltime"
    if isinstance(error, WorkError):
        return str(error)
    return f"of {type(error).__name__}: {error}"
