"""Cluster files, and the dask-jobqueue jobs that they describe."""

import importlib
import inspect
import math
import os
import re
import shlex
import signal
import sys
import uuid
from pathlib import Path
from typing import Annotated, Any, Literal

import dask
from dask.utils import parse_bytes
from pydantic import Field

from gibbsga.errors import InputError
from gibbsga.execution.servers import LOOPBACK, JobProcess
from gibbsga.execution.systems import SYSTEMS, JobId
from gibbsga.files.toml import AnyCase, Table, Whole, check, read_toml

_PLAIN_PATH = re.compile(r"[\w/.+-]+", re.ASCII)
_OURS = {"self", "scheduler", "name", "processes", "nanny", "protocol", "security", "config_name"}


class ClusterFile(Table):
    system: Annotated[Literal["slurm", "pbs", "torque", "sge", "lsf", "htcondor"], AnyCase]
    jobs: Whole = Field(1, ge=1, le=10_000)
    tls: bool = True
    job: dict[str, Any] = Field(default_factory=dict)
    scheduler: dict[str, Any] = Field(default_factory=dict)


class JobTemplate:
    """A cluster file's keys, over the user's own jobqueue configuration."""

    def __init__(self, path: Path, results: Path) -> None:
        self.path, self.file = path, check(ClusterFile, read_toml(path), str(path))
        self.system = SYSTEMS[self.file.system]
        class_name = self.system.job_class
        # On import, dask-jobqueue makes Ctrl-C exit with status 0, as if all were done.
        on_interrupt = signal.getsignal(signal.SIGINT)
        module = importlib.import_module(f"dask_jobqueue.{self.system.module}")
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
        logs = self.option("log_directory")
        self.logs = _configured_folder(logs) if logs else results.absolute() / "jobs"
        self.keys = results.absolute() / ".tls"
        if shared := self.option("shared_temp_directory"):
            owner = uuid.uuid5(uuid.NAMESPACE_URL, str(self.keys))  # one name for each folder
            self.keys = _configured_folder(os.path.expandvars(shared)) / f".tls-{owner}"
        for folder in (self.logs, self.keys):
            # Even within quotes, a new line could start a directive.
            if re.search(r"[\x00-\x1f\x7f]", str(folder)):
                raise InputError(
                    f"{str(folder)!r}: a job script cannot name a folder with a line break or "
                    "other control character; use another --out or log_directory"
                )
        # It tells this sweep's jobs from any other's, and fits PBS's 15 characters.
        self.name = f"gibbsga-{uuid.uuid4().hex[:6]}"
        chosen = self.option("job_name") or self.option("name")
        self._job_name = self.name if chosen == "dask-worker" else chosen
        self.script()

    def option(self, key: str) -> Any:
        configured = dask.config.get(f"jobqueue.{self.system.module}.{key}", None)
        return self._options.get(key, configured)

    def scheduler_options(self) -> dict[str, Any]:
        options = {"dashboard_address": LOOPBACK, "dashboard": False, "port": 0}
        options |= (self.option("scheduler_options") or {}) | self.file.scheduler
        if "host" not in options:
            options.setdefault("interface", self.option("interface"))
        return options

    def job(self, address: str, name: str) -> Any:
        """A dask-jobqueue job whose worker has this name. Making it makes the folder for logs."""
        self.logs.mkdir(parents=True, exist_ok=True)
        return self._job(address, name, self.logs)

    def _job(self, address: str, name: str, log_directory: Path) -> Any:
        """One Dask worker, so that a job's end is its worker's end. That starts any processes."""
        arguments = ["--worker-class", f"{JobProcess.__module__}.{JobProcess.__name__}"]
        arguments += ["--no-dashboard", "--dashboard-address", LOOPBACK]
        if self.file.tls:
            for flag in ("ca-file", "cert", "key"):
                arguments += [f"--tls-{flag}", self._quoted(self.keys / flag)]
        options = self._options | {
            "python": self.option("python") or self._quoted(sys.executable),
            "worker_extra_args": [*arguments, *(self.option("worker_extra_args") or [])],
            "log_directory": str(log_directory),
            "job_name": self._job_name,
        }
        directives = self.option("job_extra_directives") or self.option("job_extra") or []
        if self.file.system == "sge" and not any(line.startswith("-S") for line in directives):
            # Grid Engine ignores the script's first line, and its queues often default to csh.
            options["job_extra_directives"] = directives = ["-S /bin/bash", *directives]
        if self.file.system == "torque" and not self.option("resource_spec"):
            megabytes = math.ceil(parse_bytes(self.option("memory")) / 2**20)
            options["resource_spec"] = f"nodes=1:ppn={self.option('cores')},mem={megabytes}mb"
        if not _PLAIN_PATH.fullmatch(str(self.logs)):
            # Each system reads other characters in a directive as syntax, so the shell does it.
            prologue = self.option("job_script_prologue") or self.option("env_extra") or []
            redirection = f"exec >>{self._quoted(self.logs / f'{name}.log')} 2>&1"
            options["job_script_prologue"] = [redirection, *prologue]
            options["log_directory"] = os.devnull
        job = self._job_class(address, name=name, processes=1, nanny=False, **options)
        if options["log_directory"] == os.devnull:
            _discard_logs(job)
        return job

    def _quoted(self, path: Path | str) -> str:
        quoted = shlex.quote(str(path))
        return quoted.replace("$", "$(DOLLAR)") if self.file.system == "htcondor" else quoted

    def script(self) -> str:
        """The job script, with a stand-in for the scheduler's address."""
        for key in ("cores", "memory"):
            if self.option(key) is None:
                raise InputError(f"{self.path}: job.{key} is missing; add it under [job]")
        # A job creates its log folder, so show the real one without letting it be made.
        stand_in = Path(__file__).parent
        address = f"{'tls' if self.file.tls else 'tcp'}://SCHEDULER:PORT"
        try:
            script = self._job(address, f"{self.name}-0", stand_in).job_script()
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"{self.path}: dask-jobqueue refuses [job]: {error}") from None
        return script.replace(str(stand_in), str(self.logs))

    def log_of(self, name: str, job: JobId) -> Path | None:
        """The longest log of a job whose worker has this name, unless all are empty."""
        mark = re.compile(rf"^{name}\.log$|(^|[-.][oe]?){job.number}(\.|$)")
        logs = [path for path in self.logs.iterdir() if mark.search(path.name)]
        sizes = {path: path.stat().st_size for path in logs}
        return max(filter(sizes.get, logs), key=sizes.__getitem__, default=None)


def _configured_folder(text: str) -> Path:
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (Path's raises on ~unknown)


def _discard_logs(job: Any) -> None:
    """dask-jobqueue takes /dev/null for a folder, and would name files inside it."""
    if hasattr(job, "job_header_dict"):  # HTCondor
        for key in ("LogDirectory", "Output", "Error", "Log", "Stream_Output", "Stream_Error"):
            job.job_header_dict.pop(key, None)
    else:
        job.job_header = re.sub(rf"{os.devnull}/\S*", os.devnull, job.job_header)
