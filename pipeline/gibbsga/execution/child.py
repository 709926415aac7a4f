"""Running tasks in a child process, which has a GIL of its own.

It is a fresh interpreter at the end of a socket pair. So it opens no port, and unlike those of
multiprocessing and Dask it does not run the user's script again.
"""

import contextlib
import ctypes
import gc
import importlib
import multiprocessing
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection
from multiprocessing.connection import Connection
from typing import Any, BinaryIO

import psutil

from gibbsga.execution.cluster import Activity
from gibbsga.execution.threads import Finish, Threads
from gibbsga.version import source_digest

_REPORT_SECONDS = 2.0  # of silence from the parent, after which a child says what it is doing
_MOST_MISSED_REPORTS = 5
_MUTE = "a task is inside compiled code that holds the GIL, such as a Numba loop in your optimiser"
_PR_SET_PDEATHSIG = 1
# Each process has its own cores, so a library's thread for every core of the node would only queue.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Child:
    """The parent's end. `changed` is called when the child is `ready`, and when it has an `end`."""

    def __init__(self, finish: Finish, changed: Callable[[Child], None]) -> None:
        self.ready, self.end = False, ""
        self._finish, self._changed, self._activity = finish, changed, Activity()
        self._process: subprocess.Popen[bytes] | None = None
        self._closed, self._heard = False, 0.0
        self._outbox: queue.SimpleQueue[tuple[int, bytes | None] | None] = queue.SimpleQueue()
        self._link, far_end = multiprocessing.Pipe()
        self._listener = threading.Thread(target=self._listen, args=(far_end,), daemon=True)
        self._listener.start()

    def start(self, key: int, payload: bytes | None) -> None:
        self._outbox.put((key, payload))

    def cancel(self, key: int) -> None:
        self.start(key, None)

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def kill(self) -> None:
        self._closed = True
        if self._process:
            self._process.kill()

    def wait(self) -> None:
        self._listener.join()

    def activity(self) -> Activity:
        """Of a child that has a task. It cannot report without its GIL, and old news misleads."""
        if time.monotonic() - self._heard > _MOST_MISSED_REPORTS * _REPORT_SECONDS:
            return self._activity._replace(states=(_MUTE,))
        return self._activity._replace(states=self._activity.states or ("a task is starting",))

    def _speak(self) -> None:
        """In a thread of its own, so that a child that is slow to read holds up no other."""
        with self._link:
            while message := self._outbox.get():
                with contextlib.suppress(OSError):  # the listener reports a death
                    self._link.send(message)

    def _listen(self, far_end: Connection) -> None:
        # Ctrl-C reaches the whole group, but is the driver's to handle. The child inherits this.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with far_end:
                threading.Thread(target=self._speak, daemon=True).start()
                self._process = _spawn(far_end.fileno())
        except (OSError, RuntimeError) as error:
            self.end = str(error)
        else:
            with (
                contextlib.suppress(EOFError, OSError, pickle.UnpicklingError),
                open(self._link.fileno(), "rb", closefd=False) as replies,
            ):
                self._receive(replies)
            self._process.kill()
            status = self._process.wait()
            self.end = self.end or (
                f"signal {-status}, {signal.strsignal(-status)}"
                if status < 0
                else f"exit status {status}"
            )
        self._outbox.put(None)
        self._changed(self)

    def _receive(self, replies: BinaryIO) -> None:
        if self._closed:
            return
        if pickle.load(replies) != source_digest():
            self.end = "gibbsga's source has changed since this sweep began"
            return
        self.ready = True
        self._changed(self)
        while True:
            self._heard = time.monotonic()
            key, message = pickle.load(replies)
            if key is None:
                self._activity = message
            else:
                self._finish(key, message)


def kill_with_descendants(children: Collection[Child]) -> None:
    """A killed child cannot end the processes that its optimiser started, such as a pool's."""
    pids, descendants = {child.pid for child in children}, []
    # One search for all, as each reads the machine's whole table of processes.
    for process in psutil.Process().children(recursive=True) if children else ():
        with contextlib.suppress(psutil.Error):
            if any(ancestor.pid in pids for ancestor in process.parents()):
                descendants.append(process)
    for child in children:
        child.kill()
    for process in descendants:
        with contextlib.suppress(psutil.Error):
            process.kill()


def _spawn(descriptor: int) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(descriptor)],
        stdin=subprocess.DEVNULL,
        pass_fds=[descriptor],
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )


def _serve(link: Connection) -> None:
    if sys.platform == "linux":
        # The link's closing says the same, but goes unheard while a library holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # The parent learns of this process's end when the link closes, so no other may hold it open.
    os.set_inheritable(link.fileno(), False)
    os.register_at_fork(after_in_child=link.close)
    gc.disable()  # importing makes many objects, and little garbage
    importlib.import_module("gibbsga.execution.tasks")
    gc.freeze()
    gc.enable()
    sending = threading.Lock()

    def reply(message: Any) -> None:
        """`link.send` would copy a task's arrays several times."""
        with sending, open(link.fileno(), "wb", closefd=False) as replies:
            pickle.dump(message, replies, pickle.HIGHEST_PROTOCOL)

    def send(key: int | None, message: Any) -> None:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()  # what an optimiser printed, as this process ends by being killed
        with contextlib.suppress(OSError):
            reply((key, message))

    threads = Threads(send)
    reply(source_digest())
    while True:
        if not link.poll(_REPORT_SECONDS):
            send(None, threads.activity())
            continue
        key, payload = link.recv()
        if payload is None:
            threads.cancel(key)
        else:
            threads.start(key, payload)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, OSError):
        _serve(Connection(int(sys.argv[1])))
    os._exit(0)  # without waiting for threads that an optimiser started
