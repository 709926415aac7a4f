"""Running tasks in the threads of this process."""

import ctypes
import os
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

from gibbsga.errors import WorkError
from gibbsga.execution.cluster import Activity, TaskFailed

# Takes a task's key, and its result or its TaskFailed.
type Finish = Callable[[int, Any], None]

_PACKAGE = f"{Path(__file__).parent.parent}{os.sep}"
_COMPILER = f"{os.sep}numba{os.sep}"
_GRACE_SECONDS = 1.0  # for a cancelled task to reach its checkpoint


class _Cancelled(BaseException):
    """Not an Exception, so that a user's optimiser does not swallow it."""


class Threads:
    """A thread for each task. They are daemons, so that a task that hangs cannot prevent exit."""

    def __init__(self, finish: Finish) -> None:
        self._finish, self._steps = finish, 0
        self._running: dict[int, threading.Thread] = {}
        self._cancelled: set[int] = set()

    def start(self, key: int, payload: bytes) -> None:
        thread = threading.Thread(target=self._run, args=(key, payload), daemon=True)
        self._running[key] = thread
        try:
            thread.start()
        except RuntimeError:
            del self._running[key]
            raise

    def cancel(self, key: int) -> None:
        self._cancelled.add(key)

    def close(self) -> None:
        self._cancelled.update(self._running.copy())
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._running and time.monotonic() < deadline:
            time.sleep(0.005)
        for thread in self._running.copy().values():
            # An endless loop in a user's optimiser would otherwise keep a notebook busy for good.
            # Numba's compiler is left to finish, as it does not expect to be interrupted.
            frame = _frame(thread)
            if frame and not _is_compiling(frame):
                identity = ctypes.c_ulong(thread.ident or 0)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(identity, ctypes.py_object(_Cancelled))

    def activity(self) -> Activity:
        frames = filter(None, map(_frame, self._running.copy().values()))
        return Activity(self._steps, tuple(map(_state, frames)))

    def _run(self, key: int, payload: bytes) -> None:
        def checkpoint() -> None:
            self._steps += 1
            if key in self._cancelled:
                raise _Cancelled

        try:
            result = pickle.loads(payload)(checkpoint)
        except BaseException as error:  # a user's optimiser may even call sys.exit
            explained = isinstance(error, WorkError)
            result = TaskFailed(str(error) if explained else f"of {type(error).__name__}: {error}")
        del self._running[key]
        self._cancelled.discard(key)
        self._finish(key, result)


def _frame(thread: threading.Thread) -> FrameType | None:
    return sys._current_frames().get(thread.ident or 0)


def _stack(frame: FrameType) -> list[traceback.FrameSummary]:
    return [
        entry for entry in traceback.extract_stack(frame) if entry.filename != threading.__file__
    ]


def _is_compiling(frame: FrameType) -> bool:
    return any(_COMPILER in entry.filename for entry in _stack(frame))


def _state(frame: FrameType) -> str:
    if _is_compiling(frame):
        return "a task waits for a kernel to be compiled"
    return f"a task is at {_place(frame)}"


def _place(frame: FrameType) -> str:
    """The line in the file that gibbsga has called, such as a user's, and not in its libraries."""
    stack = _stack(frame) or traceback.extract_stack(frame)
    foreign = (entry for entry in stack if not entry.filename.startswith(_PACKAGE))
    file = next(foreign, stack[-1]).filename
    entry = [entry for entry in stack if entry.filename == file][-1]
    return f"{file}, line {entry.lineno}, in {entry.name}"
