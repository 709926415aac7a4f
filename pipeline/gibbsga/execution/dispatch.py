"""Feeding tasks to workers, a bounded number at a time, and surviving their failures."""

import datetime
import logging
import pickle
import queue
import time
from collections.abc import Callable, Generator, Iterable
from typing import Any, NamedTuple

from gibbsga.errors import WorkError
from gibbsga.execution.cluster import Outcome, TaskFailed, WorkerDied, Workers

_log = logging.getLogger("gibbsga")

_TASKS_PER_CORE = 3  # enough that no core waits while the driver writes
_POLL_SECONDS = 0.2
_MOST_ATTEMPTS = 3  # in each of which Dask itself outlives a few dead workers
_MOST_FAILURES = 20  # in a row; after so many, the rest would fail too
_LOOK_SECONDS = 10.0
_LOOKS_TO_REPORT, _LOOKS_TO_GIVE_UP = 6, 360


class Task(NamedTuple):
    call: Callable[..., Any]  # picklable, and takes a checkpoint
    seconds: float  # estimated
    items: int  # runs or instances
    receive: Callable[[Any], None]  # takes the result, in the driver


def dispatch(workers: Workers, tasks: Iterable[Task]) -> Generator[Task | None, None, None]:
    """Yield each task once its result is received, and None at least every 0.2 s meanwhile.

    A failing task does not stop the others: the WorkError comes when they have finished.
    """
    waiting, watch = iter(tasks), _Watch(workers)
    in_flight: dict[Outcome, tuple[Task, int]] = {}
    finished: queue.SimpleQueue[Outcome] = queue.SimpleQueue()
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
            failures_in_a_row, watch = 0, _Watch(workers)
            yield task
    finally:
        for outcome in reversed(in_flight):  # or a freed core would start one that is waiting
            outcome.cancel()
    if failures:
        raise WorkError(f"{len(failures)} task(s) failed, the first because {failures[0]}")


class _Watch:
    """Says why no task finishes, and gives up when none even advances.

    It counts its looks and not the time, so that a sweep that was paused is not taken for stuck.
    """

    def __init__(self, workers: Workers) -> None:
        self._workers, self._next_look = workers, time.monotonic() + _LOOK_SECONDS
        self._looks = self._still_looks = self._steps = 0
        self._failure: TaskFailed | None = None  # since the last report

    def note(self, failure: TaskFailed) -> None:
        self._failure, self._still_looks = failure, 0

    def wait(self) -> None:
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _LOOK_SECONDS
        if not self._workers.cores:  # whoever provides the workers says why there are none
            self._looks = self._still_looks = 0
            return
        steps, states = self._workers.activity()
        self._still_looks = self._still_looks + 1 if states and steps == self._steps else 0
        self._looks, self._steps = self._looks + 1, steps
        if self._still_looks >= _LOOKS_TO_GIVE_UP:
            raise WorkError(f"nothing has advanced for {_span(self._still_looks)}: {states[0]}")
        if self._looks % _LOOKS_TO_REPORT:
            return
        if self._failure:
            reason, self._failure = f"tasks are failing, the last because {self._failure}", None
        elif not states:
            reason = "the workers are busy with other work, or do not answer"
        elif self._still_looks >= _LOOKS_TO_REPORT / 2:
            reason = f"{states[0]}, and does not advance (the limit is {_span(_LOOKS_TO_GIVE_UP)})"
        else:
            reason = f"a long run or search is still advancing; {len(states)} task(s) are running"
        _log.warning("nothing has finished for %s: %s", _span(self._looks), reason)


def _span(looks: int) -> datetime.timedelta:
    return datetime.timedelta(seconds=round(looks * _LOOK_SECONDS))
