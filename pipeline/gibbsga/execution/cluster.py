"""What the driver sees of the place where its tasks run."""

import abc
import concurrent.futures
import logging
import time
from typing import Any, NamedTuple

_log = logging.getLogger("gibbsga")
_BRIEF_SECONDS, _REMINDER_SECONDS = 3.0, 60.0

# Holds a task's result, or the TaskFailed that says why there is none. It can always be cancelled.
Outcome = concurrent.futures.Future[Any]


class TaskFailed(Exception):
    """Its text follows "because". It is text, as a user's own exception may not unpickle."""


class WorkerDied(TaskFailed):
    """The task may well succeed elsewhere."""


class Order(NamedTuple):
    """A task as it travels, with what a machine needs to choose between threads and processes."""

    payload: bytes  # a pickled function that takes a checkpoint
    stage: int
    seconds: float  # estimated
    seconds_left: float  # estimated for each core, from this task to the end of its stage
    interpreted_share: float  # of those seconds, that holds the GIL

    @property
    def is_users(self) -> bool:
        """Whether it runs a user's own code."""
        return self.interpreted_share >= 1


class Activity(NamedTuple):
    steps: int = 0  # changes whenever a task passes a checkpoint
    states: tuple[str, ...] = ()  # what each running task is doing

    def beside(self, other: Activity) -> Activity:
        return Activity(self.steps + other.steps, self.states + other.states)


class Workers(abc.ABC):
    cores = _stage = 0
    _seconds_left = _interpreted_share = 0.0

    def expect(self, seconds: float, interpreted_seconds: float) -> None:
        """Hear of a stage's estimated CPU seconds, and of the part of them that holds the GIL.

        If all of them do, the stage is users' Python code, and its estimate only a guess.
        """
        self._stage, self._seconds_left = self._stage + 1, seconds
        self._interpreted_share = interpreted_seconds / seconds if seconds else 0.0

    def submit(self, payload: bytes, seconds: float) -> Outcome:
        left = max(self._seconds_left / max(self.cores, 1), seconds)
        self._seconds_left -= seconds
        return self.send(Order(payload, self._stage, seconds, left, self._interpreted_share))

    @abc.abstractmethod
    def send(self, order: Order) -> Outcome: ...

    @abc.abstractmethod
    def tend(self) -> None:
        """Look after the workers, count their cores, and raise what cannot be put right."""

    @abc.abstractmethod
    def activity(self) -> Activity:
        """The latest that is known. This never waits, so the answer may be to the last question."""


class Reminder:
    """Reports a wait when it changes or has gone on for a minute, but not a brief one."""

    def __init__(self) -> None:
        self._subject, self._due = "", 0.0

    def __call__(self, subject: str) -> None:
        now = time.monotonic()
        if subject != self._subject:
            # A subject that keeps changing must not put its report off for ever.
            self._due = (
                min(self._due, now + _BRIEF_SECONDS) if self._subject else now + _BRIEF_SECONDS
            )
            self._subject = subject
        if subject and now >= self._due:
            _log.warning("%s", subject)
            self._due = now + _REMINDER_SECONDS
