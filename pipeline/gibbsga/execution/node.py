"""Using all the cores of one machine: the user's own, or that of a Dask worker.

Kernels release the GIL, so threads run them in parallel, start at once and share one compilation.
But a process has one GIL, and so one core for all that is Python. Child processes take over when
there is enough of that to repay their imports. Users' code always gets one: if it hung here with
the GIL held, nothing could report or end it.
"""

import collections
import contextlib
import functools
import itertools
import logging
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import InvalidStateError
from dataclasses import dataclass
from typing import Any

from gibbsga.execution.child import Child, kill_with_descendants
from gibbsga.execution.cluster import Activity, Order, Outcome, TaskFailed, WorkerDied, Workers
from gibbsga.execution.threads import Threads
from gibbsga.sweep.resources import PROCESS_BYTES

_log = logging.getLogger("gibbsga")

_START_SECONDS = 1.5  # that a process spends on importing, and on loading kernels
_TRIAL_SECONDS = 0.5  # for which users' code is watched, to learn what it costs
_BUSIEST_GIL = 0.4  # share of the time; above it, threads wait for each other noticeably
_MEMORY_SHARE = 0.5  # that the processes' libraries may take, beside the tasks' arrays


def processes_that_pay(cores: int, interpreted_share: float, seconds: float, memory: float) -> int:
    """How many should share `seconds` of CPU time. One means threads alone."""
    useful = min(cores, round(cores * interpreted_share / _BUSIEST_GIL))
    repaid = interpreted_share * seconds / _START_SECONDS
    return max(int(min(useful, repaid, _MEMORY_SHARE * memory / PROCESS_BYTES)), 1)


@dataclass
class _Call:
    order: Order
    outcome: Outcome
    host: Threads | Child | None = None
    began: float = 0.0


class Node(Workers):
    def __init__(self, cores: int, memory: float) -> None:
        self.cores, self._memory = cores, memory
        self._lock = threading.RLock()
        self._keys = itertools.count()
        self._waiting: collections.deque[tuple[int, _Call]] = collections.deque()
        self._running: dict[int, _Call] = {}
        self._threads = Threads(self._finish)
        self._children: list[Child] = []
        self._wanted = 0  # children. Those that have been paid for are kept
        self._can_start, self._crashed = os.name == "posix", False
        self._obstacle = ""  # why tasks wait, if none is running
        # The seconds of each stage's finished tasks.
        self._spent: dict[int, float] = collections.defaultdict(float)
        self._estimated: dict[int, float] = collections.defaultdict(float)

    def send(self, order: Order) -> Outcome:
        key, call = next(self._keys), _Call(order, Outcome())
        call.outcome.add_done_callback(lambda _: self._withdraw(key))
        with self._lock:
            self._waiting.append((key, call))
            self._assign()
        return call.outcome

    def tend(self) -> None:
        with self._lock:
            self._assign()

    def activity(self) -> Activity:
        with self._lock:
            busy = {call.host for call in self._running.values() if call.host}
            if self._waiting and not busy:
                return Activity(0, (self._obstacle,))
        return functools.reduce(Activity.beside, (host.activity() for host in busy), Activity())

    def close(self) -> None:
        with self._lock:
            self._can_start = False
            self._waiting.clear()
            children, self._children = self._children, []
        kill_with_descendants(children)
        self._threads.close()
        for child in children:
            child.wait()

    def _assign(self) -> None:
        while self._waiting and len(self._running) < self.cores:
            self._start_children()
            key, call = self._waiting[0]
            if not call.outcome.cancelled():
                if not (host := self._free_host(call.order)):
                    self._obstacle = "a task waits for a worker process to start"
                    return
                try:
                    host.start(key, call.order.payload)
                except RuntimeError as error:  # login nodes limit a user's threads
                    self._obstacle = f"a task waits for a thread ({error})"
                    return
                call.host, call.began = host, time.monotonic()
                self._running[key] = call
            self._waiting.popleft()

    def _free_host(self, order: Order) -> Threads | Child | None:
        # Once there are children, this process keeps its GIL for sending and storing.
        hosts: list[Threads | Child] = [child for child in self._children if child.ready]
        # The task that killed a child would kill this process too.
        if not hosts and self._children and (self._crashed or order.is_users):
            return None
        loads = collections.Counter(call.host for call in self._running.values())
        host = min(hosts or [self._threads], key=loads.__getitem__)
        # More threads would only queue for the GIL. So users' code gets a process to itself, and
        # may use global state, such as that of `random`.
        room = round(1 / max(order.interpreted_share, 1 / self.cores))
        return host if loads[host] < room else None

    def _start_children(self) -> None:
        order = self._waiting[0][1].order
        cores = min(self.cores, len(self._waiting) + len(self._running))
        seconds = self.cores * order.seconds_left
        if order.is_users:
            seconds *= self._observed_scale(order.stage)
        processes = processes_that_pay(cores, order.interpreted_share, seconds, self._memory)
        if processes > 1 or order.is_users:
            self._wanted = max(self._wanted, processes)
        while self._can_start and len(self._children) < self._wanted:
            try:
                self._children.append(Child(self._finish, self._child_changed))
            except (OSError, RuntimeError) as error:  # a limit on open files, or on threads
                self._stop_starting(str(error))

    def _observed_scale(self, stage: int) -> float:
        """What users' code costs for each second that it was guessed to, or 0 if not yet known."""
        running = [call for call in self._running.values() if call.order.stage == stage]
        spent = self._spent[stage] + sum(time.monotonic() - call.began for call in running)
        estimated = self._estimated[stage] + sum(call.order.seconds for call in running)
        return spent / estimated if spent >= _TRIAL_SECONDS and estimated else 0.0

    def _stop_starting(self, cause: str) -> None:
        if self._can_start:
            self._can_start = False
            _log.warning("a worker process did not start (%s); going on with fewer", cause)

    def _child_changed(self, child: Child) -> None:
        with self._lock:
            if child.end and child in self._children:
                self._children.remove(child)
                self._crashed |= child.ready
                if not child.ready:
                    self._stop_starting(child.end)
                cause = f"its process died each time ({child.end}); it crashed, or needs memory"
                for key in [key for key, call in self._running.items() if call.host is child]:
                    self._finish(key, WorkerDied(cause))
            self._assign()

    def _finish(self, key: int, result: Any) -> None:
        with self._lock:
            call = self._running.pop(key)
            self._spent[call.order.stage] += time.monotonic() - call.began
            self._estimated[call.order.stage] += call.order.seconds
            self._assign()
        with contextlib.suppress(InvalidStateError):  # it was cancelled
            if isinstance(result, TaskFailed):
                call.outcome.set_exception(result)
            else:
                call.outcome.set_result(result)

    def _withdraw(self, key: int) -> None:
        with self._lock:
            if (call := self._running.get(key)) and call.host:
                call.host.cancel(key)


@contextlib.contextmanager
def local_workers(cores: int, memory: float) -> Iterator[Workers]:
    with contextlib.closing(Node(cores, memory)) as node:
        yield node
