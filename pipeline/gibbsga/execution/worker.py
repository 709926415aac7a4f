"""A Dask worker's side: its threads hand their tasks to a Node, which uses all of its cores."""

import collections
import concurrent.futures
import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import distributed

from gibbsga.execution.cluster import Order
from gibbsga.execution.grants import granted_memory
from gibbsga.execution.node import Node

_POLL_SECONDS = 0.2
_IDLE_SECONDS = 10.0  # after which a sweep is taken to be over, as its driver may have been killed

_lock = threading.Lock()
_users: collections.Counter[Node] = collections.Counter()
_closings: dict[Node, threading.Timer] = {}


def run_order(worker: Any, sweep: str, fields: tuple[Any, ...]) -> Any:
    state = worker.state.tasks[worker.get_current_task()]
    with _node(worker, sweep) as node:
        outcome = node.send(Order(*fields))
        while not concurrent.futures.wait([outcome], _POLL_SECONDS).done:
            # Dask cannot stop a running task; it can only let the task find out.
            if state.state == "cancelled" or worker.status.name.startswith("clos"):
                outcome.cancel()
                raise distributed.Reschedule
            node.tend()
        return outcome.result()


@contextlib.contextmanager
def _node(worker: Any, sweep: str) -> Iterator[Node]:
    """The sweep's Node on this worker. A cluster outlives its sweeps; their processes must not."""
    nodes: dict[str, Node] = vars(worker).setdefault("gibbsga_nodes", {})

    def close_if_idle() -> None:
        with _lock:
            if _closings.get(node) is not threading.current_thread():
                return
            del nodes[sweep], _users[node], _closings[node]
        node.close()

    with _lock:
        if sweep not in nodes:
            memory = getattr(worker, "job_memory", None) or worker.memory_manager.memory_limit
            memory = min(filter(None, [memory, granted_memory()]))
            nodes[sweep] = Node(worker.state.nthreads, memory)
        node = nodes[sweep]
        _users[node] += 1
        if closing := _closings.pop(node, None):
            closing.cancel()
    try:
        yield node
    finally:
        with _lock:
            _users[node] -= 1
            if not _users[node]:
                _closings[node] = closing = threading.Timer(_IDLE_SECONDS, close_if_idle)
                closing.daemon = True
                closing.start()
