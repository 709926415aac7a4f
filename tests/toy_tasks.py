"""Tasks that misbehave on purpose. Child processes import this, so it imports little."""

import ctypes
import os
import pickle
import signal
import sys
import time
from functools import partial
from pathlib import Path

from gibbsga.execution.dispatch import Task, dispatch


def results(workers, calls, interpreted_share=0.0, seconds=1.0):
    """Run calls that are each estimated at `seconds`, as one stage."""
    received = []
    workers.expect(seconds * len(calls), interpreted_share * seconds * len(calls))
    for _ in dispatch(workers, [Task(call, seconds, 1, received.append) for call in calls]):
        pass
    return received


def meeting(folder, count):
    """Tasks that end only when `count` of them run at once, and return their process ids."""
    return [partial(_meet, folder, count, name) for name in range(count)]


def _meet(folder, count, name, checkpoint):
    Path(folder, str(name)).touch()
    deadline = time.monotonic() + 60
    while len(list(folder.iterdir())) < count:
        assert time.monotonic() < deadline, "the others did not come"
        time.sleep(0.01)
    return os.getpid()


def nap(seconds, checkpoint):
    start = time.monotonic()
    while time.monotonic() < start + seconds:
        checkpoint()
        time.sleep(0.002)
    return os.getpid(), start, time.monotonic()


def sleep(seconds, checkpoint):
    time.sleep(seconds)


def hang(checkpoint):
    while True:
        time.sleep(0.01)


def in_a_child(call, driver, checkpoint):
    """In the driver it only takes up time, so that children start."""
    return nap(0.1, checkpoint) if os.getpid() == driver else call(checkpoint)


def die_once(mark, checkpoint):
    if not mark.exists():
        mark.touch()
        die(checkpoint)
    return "survived"


def die_once_in_reply(mark, checkpoint):
    if not mark.exists():
        os.write(int(sys.argv[1]), pickle.dumps(bytes(1000))[:500])  # to the parent
    return die_once(mark, checkpoint)


def die(checkpoint):
    os.kill(os.getpid(), signal.SIGKILL)


def leave_a_helper(forked, checkpoint):
    """As an optimiser does that has a pool of processes, or a server. Returns its process id."""
    if not forked:
        return os.posix_spawnp("sleep", ["sleep", "60"], os.environ)
    if not (helper := os.fork()):
        time.sleep(60)
        os._exit(0)
    return helper


def fail_after(seconds, checkpoint):
    nap(seconds, checkpoint)
    raise ValueError("planted")


def hold_the_gil(mark, checkpoint):
    mark.touch()
    ctypes.PyDLL(None).sleep(60)
