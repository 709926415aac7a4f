"""Submitting, listing and cancelling jobs.

dask-jobqueue's own calls wait for ever, hide bsub's errors, and take any digits for a job's id.
"""

import contextlib
import getpass
import itertools
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from subprocess import PIPE
from typing import Any

from gibbsga.errors import WorkError
from gibbsga.execution.systems import JobId, System

_COMMAND_SECONDS = 60.0
_IDS_AT_ONCE = 500


class CommandFailed(Exception):
    """Its text names the command, and repeats what that said."""


class BatchQueue:
    def __init__(self, system: System, job: Any) -> None:
        """`job` is any of the dask-jobqueue jobs to come, which know their commands."""
        self._system, self._user = system, getpass.getuser()
        self._submit, self._cancel = map(shlex.split, (job.submit_command, job.cancel_command))

    def submit(self, job: Any) -> JobId:
        with job.job_file() as file:
            if getattr(job, "use_stdin", False):
                output = _run(self._submit, Path(file).read_text())
            else:
                output = _run([*self._submit, file])
        if job_id := self._system.job_in(output):
            return job_id
        # Another try would only add a job that cannot be cancelled.
        raise WorkError(
            f"`{self._submit[0]}` succeeded, but its output names no job; if the queue holds one, "
            f"cancel it by hand. It printed:\n{output.strip()}"
        )

    def lines(self, jobs: Collection[JobId]) -> dict[JobId, str]:
        """The queue's line for each job that it lists. With no jobs, this asks all the same."""
        found: dict[JobId, str] = {}
        for option, group in list(_by_cluster(jobs)) or [([], [])]:
            try:
                output = _run([*self._filled(self._system.listing), *option])
            except CommandFailed as failure:
                if "job found" not in str(failure):  # LSF may call an empty queue an error
                    raise
                continue
            listed = re.findall(r"^[ \t]*((\d+)\b.*)", output, re.MULTILINE)
            by_number = {number: " ".join(line.split()) for line, number in listed}
            found |= {job: by_number[job.number] for job in group if job.number in by_number}
        return found

    def is_dead(self, line: str) -> bool:
        return bool(re.search(self._system.dead, line))

    def explain(self, job: JobId) -> list[str]:
        try:
            command = self._filled(self._system.explain, id=job.text)
            return re.findall(r"^error reason.*", _run(command), re.MULTILINE) if command else []
        except CommandFailed:
            return []

    def cancel(self, jobs: Collection[JobId]) -> None:
        """Raises unless all are gone, or going."""
        failure = None
        for option, group in _by_cluster(jobs):
            for start in range(0, len(group), _IDS_AT_ONCE):
                try:
                    _run([*self._cancel, *option, *map(str, group[start : start + _IDS_AT_ONCE])])
                except CommandFailed as error:
                    failure = error
        # Most systems call it an error to cancel a job that has ended.
        if failure and not all(map(self.is_dead, self.lines(jobs).values())):
            raise failure

    def cancel_named(self, name: str) -> None:
        if self._system.cancel_named:
            _run([*self._cancel, *self._filled(self._system.cancel_named, name=name)])

    def cancelling_commands(self, jobs: Collection[JobId]) -> list[str]:
        groups = _by_cluster(jobs)
        return [shlex.join([*self._cancel, *option, *map(str, ids)]) for option, ids in groups]

    def _filled(self, command: Sequence[str], **values: str) -> list[str]:
        return [word.format(user=self._user, **values) for word in command]


def _by_cluster(jobs: Collection[JobId]) -> Iterator[tuple[list[str], list[JobId]]]:
    def cluster(job: JobId) -> str:
        return job.cluster or ""

    for name, group in itertools.groupby(
        sorted(jobs, key=lambda job: (cluster(job), job.text)), cluster
    ):
        yield [f"--clusters={name}"] if name else [], list(group)


def _run(command: list[str], script: str = "") -> str:
    try:
        # A session of its own keeps the terminal's Ctrl-C away: the command must get to its end.
        process = subprocess.Popen(
            command, stdin=PIPE, stdout=PIPE, stderr=PIPE, errors="replace", start_new_session=True
        )
    except FileNotFoundError:
        raise WorkError(
            f"`{command[0]}` is not installed here; run on a host that may submit jobs, and check "
            "`system` in the cluster file"
        ) from None
    except OSError as error:
        raise CommandFailed(f"`{command[0]}` did not start: {error}") from None
    with process:
        try:
            output, errors = process.communicate(script, _COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            # The whole group: behind a site's wrapper, the real command would yet submit its job.
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            raise CommandFailed(f"`{command[0]}` gave no answer") from None
    if process.returncode:
        said = errors.strip() or output.strip() or f"status {process.returncode}"
        raise CommandFailed(f"`{command[0]}` failed: {said}")
    return output
