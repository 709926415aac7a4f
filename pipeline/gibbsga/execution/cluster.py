"""Where tasks run: this machine, a cluster that exists already, or batch jobs."""

import contextlib
import logging
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import dask
import distributed

from gibbsga.errors import InputError, WorkError

LOOPBACK = "127.0.0.1:0"  # Dask serves HTTP even with no dashboard, on every interface by default

_log = logging.getLogger("gibbsga")
_REMINDER_SECONDS = 60

_QUIET_CONFIG = {
    # Each of these wakes up many times a second, and takes the GIL from the tasks.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.large-graph-warning-threshold": "1GB",
}


class Reminder:
    """Reports a wait when it changes or has gone on for a minute, but not a brief one."""

    def __init__(self) -> None:
        self._subject, self._since, self._reported = "", 0.0, False

    def __call__(self, subject: str) -> None:
        if subject != self._subject:
            self._subject, self._since, self._reported = subject, time.monotonic(), False
        if subject and time.monotonic() - self._since > (
            _REMINDER_SECONDS if self._reported else 3
        ):
            _log.warning("%s", subject)
            self._since, self._reported = time.monotonic(), True


@dataclass
class Workers:
    client: distributed.Client
    supervise: Callable[[dict[str, Any]], None]  # is shown the connected workers every second
    cores: int = 0

    def expect(self, seconds: float, interpreted_seconds: float) -> None:
        """Hear of a stage's estimated CPU seconds, and of the part of them that holds the GIL."""

    def tend(self) -> None:
        """Look after the cluster, and count its cores."""
        try:
            if self.client.status != "running":
                raise OSError(f"the client is {self.client.status}")
            scheduler: Any = self.client.scheduler
            connected = self.client.sync(scheduler.identity, n_workers=-1)["workers"]
        except OSError as error:
            raise WorkError(f"the connection to the Dask scheduler was lost ({error})") from None
        self.supervise(connected)
        self.cores = sum(worker["nthreads"] for worker in connected.values())


@contextlib.contextmanager
def quiet_dask() -> Iterator[None]:
    """We report what goes wrong ourselves, so Dask's own log would only repeat it as noise."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        with dask.config.set(_QUIET_CONFIG), warnings.catch_warnings():
            # Dask looks for a route to the internet, which compute nodes often lack.
            warnings.filterwarnings("ignore", "Couldn't detect a suitable IP address")
            # The only way to give a worker a loopback address and no dashboard.
            warnings.filterwarnings("ignore", "Setting `dashboard` is discouraged")
            yield
    finally:
        logger.setLevel(level)


@contextlib.contextmanager
def local_workers(cores: int) -> Iterator[Workers]:
    """A LocalCluster inside this process, with a thread for each core.

    Kernels release the GIL, so threads run them in parallel. Unlike processes they share one
    compilation, open no port for tasks, need no `__main__` guard and cannot outlive the driver.
    """
    with (
        quiet_dask(),
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=cores,
            processes=False,
            dashboard_address=LOOPBACK,
            worker_dashboard_address=LOOPBACK,
            scheduler_kwargs={"dashboard": False},
            dashboard=False,
            memory_limit=0,  # the worker would count the caller's memory as its own, and pause
            silence_logs=False,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield Workers(client, lambda _: None)


@contextlib.contextmanager
def existing_workers(cluster: "distributed.Client | str") -> Iterator[Workers]:
    """A caller's client, which stays open, or a new one for a scheduler's address."""
    remind = Reminder()

    def supervise(connected: dict[str, Any]) -> None:
        remind("" if connected else "waiting: the scheduler has no workers")

    if not isinstance(cluster, str):
        yield Workers(cluster, supervise)
        return
    with quiet_dask():
        try:
            client = distributed.Client(cluster, timeout=10, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"no Dask scheduler answers at {cluster} ({error}); check it"
            ) from None
        with client:
            yield Workers(client, supervise)
