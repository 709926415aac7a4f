"""Cluster files, and the dask-jobqueue jobs that they describe."""

import importlib
import inspect
import os
import shlex
import signal
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import dask
from pydantic import Field

from gibbsga.errors import InputError
from gibbsga.execution.cluster import LOOPBACK
from gibbsga.files.toml import AnyCase, Table, Whole, check, read_toml

# Each batch system's job class, and a command that lists the user's jobs with their ids first.
_SYSTEMS = {
    "slurm": ("SLURMJob", ["squeue", "--me", "--all", "--noheader", "--format=%i %T (%r)"]),
    "pbs": ("PBSJob", ["qstat"]),
    "sge": ("SGEJob", ["qstat"]),
    "lsf": ("LSFJob", ["bjobs", "-w"]),
    "htcondor": ("HTCondorJob", ["condor_q", "-af:j", "JobStatus", "HoldReason"]),
}
_OURS = {"self", "scheduler", "name", "processes", "nanny", "protocol", "security", "config_name"}


class ClusterFile(Table):
    system: Annotated[Literal["slurm", "pbs", "sge", "lsf", "htcondor"], AnyCase]
    jobs: Whole = Field(1, ge=1, le=10_000)
    tls: bool = True
    job: dict[str, Any] = Field(default_factory=dict)
    scheduler: dict[str, Any] = Field(default_factory=dict)


class JobTemplate:
    """A cluster file's keys, over the user's own jobqueue configuration."""

    def __init__(self, path: Path, results: Path) -> None:
        self.path, self.file = path, check(ClusterFile, read_toml(path), str(path))
        class_name, self.listing = _SYSTEMS[self.file.system]
        # On import, dask-jobqueue makes Ctrl-C exit with status 0, as if all were done.
        on_interrupt = signal.getsignal(signal.SIGINT)
        module = importlib.import_module(f"dask_jobqueue.{self.file.system}")
        signal.signal(signal.SIGINT, on_interrupt)
        self._job_class = getattr(module, class_name)
        self._options = {
            key.lower().replace("-", "_"): value for key, value in self.file.job.items()
        }
        classes = self._job_class, self._job_class.__base__
        known = {key for cls in classes for key in inspect.signature(cls).parameters} - _OURS
        for key in self._options.keys() - known:
            raise InputError(
                f"{path}: [job] cannot set {key!r}; use a parameter of dask_jobqueue's "
                f"{class_name.replace('Job', 'Cluster')} that describes one job of one process"
            )
        logs = self.option("log_directory") or results / "jobs"
        self.logs = Path(logs).expanduser().absolute()
        self.keys = results.absolute() / ".tls"
        if shared := self.option("shared_temp_directory"):
            owner = uuid.uuid5(uuid.NAMESPACE_URL, str(self.keys))  # one name for each folder
            self.keys = Path(os.path.expandvars(shared)).expanduser().absolute() / f".tls-{owner}"
        self.script()

    def option(self, key: str) -> Any:
        configured = dask.config.get(f"jobqueue.{self.file.system}.{key}", None)
        return self._options.get(key, configured)

    def scheduler_options(self) -> dict[str, Any]:
        options = {"dashboard_address": LOOPBACK, "dashboard": False, "port": 0}
        options |= (self.option("scheduler_options") or {}) | self.file.scheduler
        if "host" not in options:
            options.setdefault("interface", self.option("interface"))
        return options

    def job(self, address: str, name: str, logs: Path) -> Any:
        """One process with a thread for each core, so that a job's end is its worker's end."""
        arguments = ["--no-dashboard", "--dashboard-address", LOOPBACK]
        if self.file.tls:
            for flag in ("ca-file", "cert", "key"):
                arguments += [f"--tls-{flag}", shlex.quote(str(self.keys / flag))]
        own: Sequence[str] = self.option("worker_extra_args") or []
        options = self._options | {
            "python": self.option("python") or shlex.quote(sys.executable),
            "worker_extra_args": [*arguments, *own],
            "log_directory": str(logs),
        }
        return self._job_class(address, name=name, processes=1, nanny=False, **options)

    def script(self) -> str:
        """The job script, with a stand-in for the scheduler's address."""
        for key in ("cores", "memory"):
            if self.option(key) is None:
                raise InputError(f"{self.path}: job.{key} is missing; add it under [job]")
        # A job creates its log folder, so show the real one without letting it be made.
        stand_in = Path(__file__).parent
        address = f"{'tls' if self.file.tls else 'tcp'}://SCHEDULER:PORT"
        try:
            script = self.job(address, "gibbsga-0", stand_in).job_script()
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{self.path}: dask-jobqueue refuses [job]: {error}") from None
        return script.replace(str(stand_in), str(self.logs))
