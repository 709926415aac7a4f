"""Saying why nothing finishes, and giving up when nothing even advances.

A watch counts its looks and not the time, so that a sweep that was paused is not taken for stuck.
"""

import datetime
import logging
import time

from gibbsga.errors import WorkError
from gibbsga.execution.cluster import TaskFailed, Workers

_log = logging.getLogger("gibbsga")

LOOK_SECONDS = 10.0
LOOKS_TO_REPORT, LOOKS_TO_GIVE_UP = 6, 360
_LOOKS_FOR_WORKERS = 14 * 24 * 360  # a busy queue may rightly take days


class TaskWatch:
    """Over the tasks, from the time when the last one finished."""

    def __init__(self, workers: Workers) -> None:
        self._workers, self._next_look = workers, time.monotonic() + LOOK_SECONDS
        self._looks = self._still_looks = self._idle_looks = self._steps = 0
        self._failure: TaskFailed | None = None  # since the last report

    def note(self, failure: TaskFailed) -> None:
        self._failure, self._still_looks = failure, 0

    def wait(self) -> None:
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + LOOK_SECONDS
        steps, states = self._workers.activity()
        self._still_looks = self._still_looks + 1 if states and steps == self._steps else 0
        self._idle_looks += not states
        self._looks, self._steps = self._looks + 1, steps
        if self._still_looks >= LOOKS_TO_GIVE_UP:
            raise WorkError(f"nothing has advanced for {span(self._still_looks)}: {states[0]}")
        if self._idle_looks >= _LOOKS_FOR_WORKERS:
            raise WorkError(f"no worker has taken a task for {span(self._idle_looks)}")
        if not self._workers.cores:  # whoever provides the workers says why there are none
            self._looks = 0
        elif not self._looks % LOOKS_TO_REPORT:
            _log.warning("nothing has finished for %s: %s", span(self._looks), self._why(states))

    def _why(self, states: tuple[str, ...]) -> str:
        if failure := self._failure:
            self._failure = None
            return f"tasks are failing, the last because {failure}"
        if not states:
            return "the workers are busy with other work, or do not answer"
        if self._still_looks >= LOOKS_TO_REPORT / 2:
            return f"{states[0]}, and does not advance (the limit is {span(LOOKS_TO_GIVE_UP)})"
        return f"a long run or search is still advancing; {len(states)} task(s) are running"


def span(looks: int) -> datetime.timedelta:
    return datetime.timedelta(seconds=round(looks * LOOK_SECONDS))
