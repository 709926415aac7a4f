"""Feeding tasks to workers, a bounded number at a time, and surviving their failures."""

import pickle
import queue
from collections.abc import Callable, Generator, Iterable
from typing import Any, NamedTuple

from gibbsga.errors import WorkError
from gibbsga.execution.cluster import Outcome, TaskFailed, WorkerDied, Workers
from gibbsga.execution.watch import TaskWatch

_TASKS_PER_CORE = 3  # enough that no core waits while the driver writes
_POLL_SECONDS = 0.2
_MOST_ATTEMPTS = 3  # in each of which Dask itself outlives a few dead workers
_MOST_FAILURES = 20  # in a row; after so many, the rest would fail too


class Task(NamedTuple):
    call: Callable[..., Any]  # picklable, and takes a checkpoint
    seconds: float  # estimated
    items: int  # runs or instances
    receive: Callable[[Any], None]  # takes the result, in the driver


def dispatch(workers: Workers, tasks: Iterable[Task]) -> Generator[Task | None]:
    """Yield each task once its result is received, and None at least every 0.2 s meanwhile.

    A failing task does not stop the others: the WorkError comes when they have finished.
    """
    waiting, watch = iter(tasks), TaskWatch(workers)
    in_flight: dict[Outcome, tuple[Task, int]] = {}
    # Each wait on a SimpleQueue would be in this one frame, which `stalls` takes for being stuck.
    finished: queue.Queue[Outcome] = queue.Queue()
    failures: list[TaskFailed] = []
    failures_in_a_row = 0

    def submit(task: Task, attempt: int) -> None:
        outcome = workers.submit(pickle.dumps(task.call), task.seconds)
        in_flight[outcome] = task, attempt
        outcome.add_done_callback(finished.put)

    try:
        while failures_in_a_row < _MOST_FAILURES:
            workers.tend()
            while len(in_flight) < _TASKS_PER_CORE * max(workers.cores, 1) and (
                task := next(waiting, None)
            ):
                submit(task, 1)
            if not in_flight:
                break
            try:
                outcome = finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                watch.wait()
                yield None
                continue
            task, attempt = in_flight.pop(outcome)
            try:
                result = outcome.result()
            except TaskFailed as failure:
                watch.note(failure)
                if isinstance(failure, WorkerDied) and attempt < _MOST_ATTEMPTS:
                    submit(task, attempt + 1)
                else:
                    failures.append(failure)
                    failures_in_a_row += 1
                continue
            task.receive(result)
            failures_in_a_row, watch = 0, TaskWatch(workers)
            yield task
    finally:
        for outcome in reversed(in_flight):  # or a freed core would start one that is waiting
            outcome.cancel()
    if failures:
        raise WorkError(f"{len(failures)} task(s) failed, the first because {failures[0]}")
