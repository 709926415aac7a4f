"""Keeping a number of batch jobs alive, and saying why when that fails.

dask-jobqueue's own clusters cannot tell a queued job from one that died before it connected, and
only log a failed submission. So its jobs are used here, under a supervisor that asks the queue.
"""

import contextlib
import itertools
import logging
import threading
import time
from dataclasses import dataclass

from gibbsga.errors import WorkError
from gibbsga.execution.batch_queue import BatchQueue, CommandFailed
from gibbsga.execution.cluster import Reminder
from gibbsga.execution.job_scripts import JobTemplate
from gibbsga.execution.systems import JobId

_log = logging.getLogger("gibbsga")

_STEP_SECONDS = 0.5
_SHORTEST_PAUSE, _LONGEST_PAUSE = 5.0, 60.0  # between calls: the controller is shared with others
_RETRY_SECONDS = 300.0  # between tries for more jobs that keep failing, while others are at work
_MOST_FAILED_STARTS = 3  # rounds in a row
_MOST_UNANSWERED = 30  # calls in a row, which take about half an hour
_CANCELLING_SECONDS = 20.0  # after which no new try begins
_SUBMISSIONS_AT_ONCE = 10


@dataclass
class _Job:
    id: JobId
    status: str
    connected: bool = False
    working: bool = False  # its worker has connected, and the scheduler can reach it
    absences: int = 0  # from the queue's list, in a row: a new job may take a moment to appear


class _Pauses:
    """Pauses that double."""

    def __init__(self) -> None:
        self._length, self._end = _SHORTEST_PAUSE, 0.0

    def begin(self, at_least: float = 0.0) -> None:
        self._end = time.monotonic() + max(self._length, at_least)
        self._length = min(2 * self._length, _LONGEST_PAUSE)

    @property
    def over(self) -> bool:
        return time.monotonic() >= self._end


class Supervisor:
    """It calls the batch system from a thread of its own. So a slow controller holds up no
    result, and no signal can come between a submission and the noting of its job."""

    def __init__(self, template: JobTemplate, address: str) -> None:
        self._template, self._address = template, address
        self._queue = BatchQueue(template.system, template.job(address, template.name))
        self._names = (f"{template.name}-{number}" for number in itertools.count())
        self._jobs: dict[str, _Job] = {}  # by their workers' names
        self._unwanted: set[JobId] = set()
        self._questions, self._submissions = _Pauses(), _Pauses()
        self._cancellations = _Pauses()
        self._questions.begin()
        self._failed_starts, self._unanswered, self._cause, self._outage = 0, 0, "", ""
        self._doubtful = False  # a submission that failed may have made a job all the same
        self._remind = Reminder()
        # These pass between the threads.
        self._seen: tuple[set[str], set[str]] = set(), set()
        self._dismissed: dict[str, str] = {}
        self._error: Exception | None = None
        self._stopping, self._stopped = threading.Event(), threading.Event()

    def observe(self, connected: set[str], reached: set[str]) -> None:
        self._seen = connected, reached
        if self._error:
            raise self._error
        jobs = list(self._jobs.values())
        queued = f"waiting in the queue: job {jobs[0].status}" if jobs else "waiting to submit"
        outage = self._outage and f"waiting for the batch system: {self._outage}"
        self._remind("" if connected else outage or queued)

    def dismiss(self, name: str, cause: str) -> None:
        self._dismissed[name] = cause

    def start(self) -> None:
        threading.Thread(target=self._run).start()

    def stop(self) -> None:
        """Returns when the jobs are cancelled, however often the user presses Ctrl-C."""
        while True:
            with contextlib.suppress(KeyboardInterrupt):
                self._stopping.set()
                if self._stopped.wait(_STEP_SECONDS):
                    return
                self._remind("cancelling the jobs")

    def _run(self) -> None:
        try:
            while not self._stopping.is_set() and threading.main_thread().is_alive():
                self._step()
                self._stopping.wait(_STEP_SECONDS)
        except Exception as error:
            self._error = error
        try:
            self._cancel_all()
        finally:
            self._stopped.set()

    def _step(self) -> None:
        self._follow_workers()
        if self._questions.over:
            self._ask_the_queue()
        if self._unwanted and self._cancellations.over:
            self._cancel_unwanted()
        if self._failed_starts >= _MOST_FAILED_STARTS and not self._jobs:
            raise WorkError(self._cause)
        if self._unanswered >= _MOST_UNANSWERED and not self._seen[1]:
            raise WorkError(f"the batch system has long been out of reach: {self._outage}")
        self._submit()

    def _follow_workers(self) -> None:
        connected, reached = self._seen
        dismissed = ""
        for name, job in list(self._jobs.items()):
            job.connected |= name in connected
            if name in self._dismissed:
                dismissed = self._dismissed.pop(name)
                self._drop(name)
            elif job.connected and name not in connected:
                self._drop(name)
                if job.working:
                    _log.warning("job %s ended; submitting another", job.id)
                    self._failed_starts = 0  # its place is free again
                    self._submissions = _Pauses()
                else:
                    dismissed = f"job {job.id} ended at once. {self._last_words(name, job.id)}"
            elif name in reached and not job.working:
                job.working, self._failed_starts = True, 0
        if dismissed:
            self._fail(dismissed)

    def _submit(self) -> None:
        exhausted = self._failed_starts >= _MOST_FAILED_STARTS
        if not self._submissions.over or (exhausted and not self._seen[1]):
            return
        for _ in range(min(self._template.file.jobs - len(self._jobs), _SUBMISSIONS_AT_ONCE)):
            if self._stopping.is_set():
                return
            if exhausted:  # carry on with the jobs that there are, and try again now and then
                self._submissions.begin(_RETRY_SECONDS)
            name = next(self._names)
            doubtful, self._doubtful = self._doubtful, True
            try:
                job_id = self._queue.submit(self._template.job(self._address, name))
            except CommandFailed as failure:
                # A controller that lists the queue is there, and so has refused this job.
                if self._lines([]) is not None:
                    self._fail(f"{failure}; correct {self._template.path}")
                self._submissions.begin(_RETRY_SECONDS if exhausted else 0)
                return
            self._jobs[name], self._doubtful = _Job(job_id, f"{job_id} is submitted"), doubtful
            self._unanswered, self._outage = 0, ""

    def _lines(self, jobs: list[JobId]) -> dict[JobId, str] | None:
        try:
            lines = self._queue.lines(jobs)
        except CommandFailed as failure:
            self._unanswered, self._outage = self._unanswered + 1, str(failure).splitlines()[0]
            return None
        self._unanswered, self._outage = 0, ""
        return lines

    def _ask_the_queue(self) -> None:
        pending = {name: job for name, job in self._jobs.items() if not job.connected}
        if not pending:
            return
        lines = self._lines([job.id for job in pending.values()])
        self._questions.begin()
        if lines is None:
            return
        for job in pending.values():
            job.status = lines.get(job.id, job.status)
            job.absences = 0 if job.id in lines else job.absences + 1
        if died := [name for name, job in pending.items() if self._has_died(name, job)]:
            self._fail(self._cause_of_death(died[0], pending[died[0]]))
            for name in died:
                self._drop(name)  # also if it is absent, in case the listing only missed it

    def _has_died(self, name: str, job: _Job) -> bool:
        if not job.absences:
            return self._queue.is_dead(job.status)
        return job.absences > 1 or bool(self._template.log_of(name, job.id))

    def _cause_of_death(self, name: str, job: _Job) -> str:
        if job.absences or self._template.log_of(name, job.id):
            words = self._last_words(name, job.id)
            return f"job {job.id} ended before its worker connected. {words}"
        said = "\n".join([job.status, *self._queue.explain(job.id)])
        return f"job {job.id} will never run; the queue says:\n{said}"

    def _drop(self, name: str) -> None:
        self._unwanted.add(self._jobs.pop(name).id)

    def _fail(self, cause: str) -> None:
        self._failed_starts, self._cause = self._failed_starts + 1, cause
        if self._failed_starts == 1:
            _log.warning("%s\nTrying again.", cause)

    def _last_words(self, name: str, job_id: JobId) -> str:
        if not (log := self._template.log_of(name, job_id)):
            return f"It left no log in {self._template.logs}; can the nodes write there?"
        return f"{log} ends:\n" + "\n".join(log.read_text(errors="replace").splitlines()[-6:])

    def _cancel_unwanted(self) -> None:
        try:
            self._queue.cancel(self._unwanted)
            self._unwanted.clear()
        except CommandFailed:
            self._cancellations.begin()

    def _cancel_all(self) -> None:
        self._unwanted.update(job.id for job in self._jobs.values())
        with contextlib.suppress(WorkError):  # a command is missing
            deadline = time.monotonic() + _CANCELLING_SECONDS
            self._cancel_unwanted()
            while self._unwanted and time.monotonic() < deadline:
                time.sleep(_SHORTEST_PAUSE)
                self._cancel_unwanted()
            if self._doubtful:
                with contextlib.suppress(CommandFailed):
                    self._queue.cancel_named(self._template.name)
        if self._unwanted:
            commands = "\n".join(self._queue.cancelling_commands(self._unwanted))
            _log.warning("some jobs could not be cancelled; to do it yourself, run\n%s", commands)
