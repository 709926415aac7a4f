"""The driver's side of a Dask cluster."""

import asyncio
import concurrent.futures
import contextlib
import functools
import logging
import time
import uuid
import warnings
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import dask
import distributed

from gibbsga.errors import InputError, WorkError
from gibbsga.execution.cluster import (
    Activity,
    Order,
    Outcome,
    Reminder,
    TaskFailed,
    WorkerDied,
    Workers,
)
from gibbsga.version import __version__, source_digest

_TEND_SECONDS = 1.0
_MOST_SILENT_TENDS = 300  # counted, so that a pause of the driver is not blamed on the scheduler
_PROBE_SECONDS = 30.0
_MOST_FAILED_PROBES = 2
_MOST_TURNOVERS = 10  # of all the workers, with no task finished

_QUIET_CONFIG = {
    # Each of these wakes up many times a second, and takes the GIL from the tasks.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.large-graph-warning-threshold": "1GB",
}


class Provider(Protocol):
    """Whoever starts the workers, which it knows by name."""

    def observe(self, connected: set[str], reached: set[str]) -> None:
        """Say why there are no workers, or raise if there never will be."""

    def dismiss(self, name: str, cause: str) -> None:
        """Be rid of a worker that is of no use, or raise."""


@dataclass
class _Contact:
    """What we know of one worker, from its heartbeats and from our own calls to it."""

    identity: dict[str, Any]
    probe: Outcome | None = None
    seen_before_probe: float = 0.0
    failed_probes: int = 0
    activity: Activity | None = None  # None until it has been reached


def _remote_calls() -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The functions that workers run. Being local, they travel by value, and so can speak up on
    a worker that has another gibbsga or none."""

    def gibbsga_task(expected: str, sweep: str, *order: Any) -> Any:
        worker = distributed.get_worker()
        try:
            from gibbsga import version

            installed = f"{version.__version__} (source {version.source_digest()})"
        except ImportError, AttributeError:
            installed = "missing"
        if installed != expected:
            return False, f"gibbsga is {installed} on worker {worker.name}, but {expected} here"
        from gibbsga.execution.worker import run_order

        return True, run_order(worker, sweep, order)

    def gibbsga_activity(sweep: str, dask_worker: Any) -> tuple[Any, ...]:
        node = getattr(dask_worker, "gibbsga_nodes", {}).get(sweep)
        return tuple(node.activity()) if node else ()

    return gibbsga_task, gibbsga_activity


class DaskWorkers(Workers):
    def __init__(self, client: distributed.Client, provider: Provider) -> None:
        self._client: Any = client
        self._provider, self._sweep = provider, uuid.uuid4().hex
        self._task, self._activity = _remote_calls()
        self._contacts: dict[str, _Contact] = {}
        self._census: Outcome | None = None
        self._remind = Reminder()
        self._next_tending, self._silent_tends = 0.0, 0
        self._most_workers = self._departures = 0

    def send(self, order: Order) -> Outcome:
        version, key = f"{__version__} (source {source_digest()})", f"gibbsga-{uuid.uuid4().hex}"
        future = self._client.submit(self._task, version, self._sweep, *order, key=key)
        outcome = self._in_background(self._fetch(future))
        outcome.add_done_callback(lambda _: future.release())
        return outcome

    def _in_background(self, work: Coroutine[Any, Any, Any]) -> Outcome:
        """In the client's own loop, so that a slow link or a lost worker holds up nothing."""
        return asyncio.run_coroutine_threadsafe(work, self._client.loop.asyncio_loop)

    async def _fetch(self, future: Any) -> Any:
        try:
            accepted, result = await future
        except distributed.KilledWorker:
            raise WorkerDied(
                "each worker that ran it died; give jobs more memory or a longer walltime"
            ) from None
        except TaskFailed:
            raise
        except concurrent.futures.CancelledError as error:
            raise WorkerDied(f"the Dask scheduler dropped it each time ({error})") from None
        except Exception as error:
            raise TaskFailed(f"of {type(error).__name__}: {error}") from None
        if not accepted:
            raise InputError(f"{result}; install the same version on every worker")
        self._departures = 0
        return result

    def tend(self) -> None:
        if time.monotonic() < self._next_tending:
            return
        self._next_tending = time.monotonic() + _TEND_SECONDS
        if (connected := self._connected()) is None:
            return
        self._departures += len(self._contacts.keys() - connected.keys())
        self._most_workers = max(self._most_workers, len(connected))
        if self._departures > _MOST_TURNOVERS * self._most_workers:
            raise WorkError(
                f"{self._departures} workers ended with no task finished; give them a longer "
                "walltime, or more memory"
            )
        self._contacts = {at: self._contacts.get(at) or _Contact({}) for at in connected}
        for address, contact in self._contacts.items():
            contact.identity = connected[address]
            self._read_probe(address, contact)
            if contact.activity is None or contact.failed_probes:
                self._probe(address, contact)
        self.cores = sum(identity["nthreads"] for identity in connected.values())
        names = {contact.identity["name"]: contact.activity for contact in self._contacts.values()}
        self._provider.observe(set(names), {name for name in names if names[name] is not None})

    def _connected(self) -> dict[str, Any] | None:
        """The workers by their addresses, or None while the scheduler has not answered."""

        async def census() -> dict[str, Any]:
            return (await self._client.scheduler.identity(n_workers=-1))["workers"]

        try:
            if self._client.status != "running":
                raise OSError(f"the client is {self._client.status}")
            self._census = self._census or self._in_background(census())
            if concurrent.futures.wait([self._census], _TEND_SECONDS / 5).done:
                answer, self._census, self._silent_tends = self._census, None, 0
                self._remind("")
                return answer.result()
            self._silent_tends += 1
            if self._silent_tends > _MOST_SILENT_TENDS:
                raise OSError("it has stopped answering")
        except OSError as error:
            raise WorkError(f"the connection to the Dask scheduler was lost ({error})") from None
        self._remind("waiting: the Dask scheduler does not answer")
        return None

    def _probe(self, address: str, contact: _Contact) -> None:
        """Call a worker as the scheduler must to fetch a result. Dask would retry that for ever."""

        async def ask() -> Activity:
            answers = self._client.run(self._activity, self._sweep, workers=[address])
            steps, states = (await asyncio.wait_for(answers, _PROBE_SECONDS))[address] or (0, ())
            return Activity(steps, tuple(states))

        if not contact.probe:
            contact.probe = self._in_background(ask())
            contact.seen_before_probe = contact.identity["last_seen"]

    def _read_probe(self, address: str, contact: _Contact) -> None:
        if not contact.probe or not contact.probe.done():
            return
        probe, contact.probe = contact.probe, None
        if not probe.cancelled() and not probe.exception():
            contact.activity, contact.failed_probes = probe.result(), 0
        elif contact.identity["last_seen"] != contact.seen_before_probe:  # so it is not just busy
            contact.failed_probes += 1
            if contact.failed_probes == _MOST_FAILED_PROBES:
                self._provider.dismiss(
                    contact.identity["name"],
                    f"the scheduler cannot reach a worker's port, {address}, to fetch its results; "
                    "give the workers an `interface` or a `--worker-port` that no firewall blocks",
                )

    def activity(self) -> Activity:
        reports = []
        for address, contact in self._contacts.items():
            self._probe(address, contact)
            reports.append(contact.activity or Activity())
            if contact.identity["status"] == "paused":
                paused = f"the worker at {address} is paused, as its memory is nearly full"
                reports.append(Activity(0, (paused,)))
        return functools.reduce(Activity.beside, reports, Activity())


class _Owner:
    """The provider of a cluster that the user started: nothing here can change its workers."""

    def __init__(self) -> None:
        self._remind = Reminder()

    def observe(self, connected: set[str], reached: set[str]) -> None:
        self._remind("" if connected else "waiting: the scheduler has no workers")

    def dismiss(self, name: str, cause: str) -> None:
        raise WorkError(cause)


@contextlib.contextmanager
def quiet_dask() -> Iterator[None]:
    """We report what goes wrong ourselves, so Dask's own log would only repeat it as noise.

    These settings belong to the whole process. Only the command line may change them, and so no
    Python function takes a cluster file or a scheduler's address.
    """
    # Dask gives some of its loggers a level of their own, such as the client's.
    names = [
        name for name in list(logging.root.manager.loggerDict) if name.startswith("distributed")
    ]
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        with dask.config.set(_QUIET_CONFIG), warnings.catch_warnings():
            # Dask looks for a route to the internet, which compute nodes often lack.
            warnings.filterwarnings("ignore", "Couldn't detect a suitable IP address")
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def own_client(cluster: Any, **options: Any) -> distributed.Client:
    client: Any = distributed.Client(cluster, set_as_default=False, **options)
    # A fetch that is cancelled leaves a task in Dask, whose traceback would follow our last words.
    client.loop.asyncio_loop.set_exception_handler(lambda *_: None)
    return client


@contextlib.contextmanager
def existing_workers(cluster: distributed.Client | str) -> Iterator[Workers]:
    """A caller's client, which stays open, or a new one for a scheduler's address."""
    if not isinstance(cluster, str):
        yield DaskWorkers(cluster, _Owner())
        return
    with quiet_dask():
        try:
            client = own_client(cluster, timeout=10)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"no Dask scheduler answers at {cluster} ({error}); check it"
            ) from None
        with client:
            yield DaskWorkers(client, _Owner())
