"""Keeping a number of batch jobs alive, and saying why when that fails.

dask-jobqueue's own clusters cannot tell a queued job from one that died before it connected, and
only log a failed submission. So its jobs are used here, under a supervisor that asks the queue.
"""

import asyncio
import contextlib
import itertools
import logging
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import distributed

from gibbsga.errors import InputError, WorkError
from gibbsga.execution.cluster import Reminder, Workers, quiet_dask
from gibbsga.execution.job_scripts import JobTemplate

_log = logging.getLogger("gibbsga")

_MOST_FAILED_STARTS = 3  # rounds in a row
_SUBMISSIONS_AT_ONCE = 10
_LONGEST_PAUSE = 30  # seconds between questions to the queue, which is shared with other people


@dataclass
class _Submitted:
    job: Any
    connected: bool = False
    status: str = "submitted"
    absences: int = 0  # from the queue's list, in a row: a new job may take a moment to appear


class _Supervisor:
    def __init__(self, template: JobTemplate, address: str) -> None:
        self._template, self._address = template, address
        self._jobs: dict[str, _Submitted] = {}
        self._names = (f"gibbsga-{number}" for number in itertools.count())
        self._remind = Reminder()
        self._failed_starts, self._cause = 0, ""
        self._began = self._next_question = self._next_submission = time.monotonic()

    def __call__(self, connected: dict[str, Any]) -> None:
        names = {worker["name"] for worker in connected.values()}
        for name, entry in list(self._jobs.items()):
            if name in names and not entry.connected:
                entry.connected, self._failed_starts = True, 0
            elif entry.connected and name not in names:
                _log.warning("job %s ended; submitting another", entry.job.job_id)
                asyncio.run(self._jobs.pop(name).job.close())
                self._failed_starts, self._next_submission = 0, 0.0  # its place is free again
        self._ask_the_queue()
        if self._failed_starts >= _MOST_FAILED_STARTS and not self._jobs:
            raise WorkError(self._cause)
        self._submit()
        first = next(iter(self._jobs.values()), None)
        waiting = f"waiting in the queue: job {first.status}" if first and not names else ""
        self._remind(waiting)

    def _pause(self) -> float:
        """A moment to come, further off the longer the sweep has run."""
        now = time.monotonic()
        return now + min(1 + (now - self._began) / 20, _LONGEST_PAUSE)

    def _submit(self) -> None:
        if time.monotonic() < self._next_submission:
            return
        if self._failed_starts >= _MOST_FAILED_STARTS:
            # Carry on with the jobs that there are, and try again now and then.
            if not any(entry.connected for entry in self._jobs.values()):
                return
            self._next_submission = time.monotonic() + 10 * _LONGEST_PAUSE
        for _ in range(min(self._template.file.jobs - len(self._jobs), _SUBMISSIONS_AT_ONCE)):
            name = next(self._names)
            job = self._template.job(self._address, name, self._template.logs)
            try:
                asyncio.run(job.start())
            except (OSError, RuntimeError, ValueError) as error:
                reason = str(error).rpartition("stderr:")[2].strip()
                reason = reason or "submit the script from `gibbsga plan` by hand to see why"
                self._fail(
                    f"`{job.submit_command}` failed: {reason}; correct {self._template.path}"
                )
                self._next_submission = max(self._next_submission, self._pause())
                return
            self._jobs[name] = _Submitted(job, status=f"{job.job_id} is submitted")

    def _ask_the_queue(self) -> None:
        pending = {name: entry for name, entry in self._jobs.items() if not entry.connected}
        if not pending or time.monotonic() < self._next_question:
            return
        self._next_question = self._pause()
        try:
            answer = subprocess.run(
                self._template.listing, capture_output=True, text=True, timeout=60
            )
            if "job found" not in answer.stderr:  # LSF may call an empty queue an error
                answer.check_returncode()
        except (OSError, subprocess.SubprocessError) as error:
            for entry in pending.values():
                entry.status = f"{entry.job.job_id} is in an unknown state: {error}"
            return
        died = []
        for name, entry in pending.items():
            line = re.search(
                rf"^\s*({re.escape(entry.job.job_id)}\b.*)", answer.stdout, re.MULTILINE
            )
            entry.status = " ".join(line[1].split()) if line else entry.status
            entry.absences = 0 if line else entry.absences + 1
            if entry.absences > 1:
                died.append(self._jobs.pop(name).job)
        if died:
            _cancel(died)  # in case the listing only missed them
            job_id = died[0].job_id
            self._fail(
                f"job {job_id} ended before its worker connected. {self._last_words(job_id)}"
            )

    def _fail(self, cause: str) -> None:
        self._failed_starts, self._cause = self._failed_starts + 1, cause
        if self._failed_starts == 1:
            _log.warning("%s\nTrying again.", cause)

    def _last_words(self, job_id: str) -> str:
        logs = [
            path
            for path in self._template.logs.iterdir()
            if re.search(rf"(?<!\d){re.escape(job_id)}(?!\d)", path.name) and path.stat().st_size
        ]
        if not logs:
            return f"It left no log in {self._template.logs}; can the nodes write there?"
        log = max(logs, key=lambda path: path.stat().st_size)
        return f"{log} ends:\n" + "\n".join(log.read_text(errors="replace").splitlines()[-6:])

    def cancel(self) -> None:
        _cancel([entry.job for entry in self._jobs.values()])


def _cancel(jobs: list[Any]) -> None:
    async def close_all() -> None:
        for start in range(0, len(jobs), 50):
            await asyncio.gather(*(job.close() for job in jobs[start : start + 50]))

    asyncio.run(close_all())


@contextlib.contextmanager
def _temporary_keys(folder: Path) -> Iterator[distributed.Security]:
    """Keys for this sweep alone, which only the user can read."""
    security = distributed.Security.temporary()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        for name, text in security.get_tls_config_for_role("worker").items():
            if name != "ciphers":
                path = folder / name.replace("_", "-")
                path.touch(mode=0o600)
                path.write_text(text)
        yield security
    finally:
        shutil.rmtree(folder)


@contextlib.contextmanager
def batch_workers(template: JobTemplate) -> Iterator[Workers]:
    """A scheduler in this process, and workers in batch jobs that are cancelled at the end."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(quiet_dask())
        security = (
            stack.enter_context(_temporary_keys(template.keys)) if template.file.tls else None
        )
        options = {"security": security, "protocol": "tls" if security else "tcp"}
        scheduler = {
            "cls": distributed.Scheduler,
            "options": options | template.scheduler_options(),
        }
        try:
            cluster = distributed.SpecCluster(scheduler=scheduler, security=security)
        except (RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{template.path}: [scheduler] does not start: {error}") from None
        stack.enter_context(cluster)
        client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
        contact = template.scheduler_options().get("contact_address")
        supervisor = _Supervisor(template, contact or cluster.scheduler_address)
        stack.callback(supervisor.cancel)
        yield Workers(client, supervisor)
