"""Noticing that the driver itself is stuck in one call, as on a file system that has gone away."""

import contextlib
import itertools
import logging
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import FrameType

from gibbsga.execution import watch

_log = logging.getLogger("gibbsga")

_PACKAGE = Path(__file__).parents[1]
_FAREWELL_SECONDS = 180.0

_farewells: list[Callable[[], None]] = []


@contextlib.contextmanager
def at_any_end(farewell: Callable[[], None]) -> Iterator[None]:
    """Call it when the context ends, or from another thread if the driver is given up."""
    _farewells.append(farewell)
    try:
        yield
    finally:
        try:
            farewell()
        finally:
            _farewells.remove(farewell)


@contextlib.contextmanager
def watching(fatal: bool = False) -> Iterator[None]:
    """Report a stall of this thread, and if it is `fatal` end the process at the limit.

    Nothing gentler would do: no exception reaches a thread that waits for a file system.
    """
    ended = threading.Event()
    _aside(partial(_watch, threading.get_ident(), ended, fatal))
    try:
        yield
    finally:
        ended.set()


def _watch(driver: int, ended: threading.Event, fatal: bool) -> None:
    limit = f" (the limit is {watch.span(watch.LOOKS_TO_GIVE_UP)})" if fatal else ""
    for (frame, _), alike in itertools.groupby(_positions(driver, ended)):
        for looks, _ in enumerate(alike):
            if fatal and looks >= watch.LOOKS_TO_GIVE_UP:
                _aside(partial(_log.error, "Error: %s", _cause(frame, looks)), _FAREWELL_SECONDS)
                for farewell in _farewells.copy():
                    _aside(farewell, _FAREWELL_SECONDS)
                os._exit(1)
            if looks and not looks % watch.LOOKS_TO_REPORT:
                _aside(partial(_log.warning, "%s%s", _cause(frame, looks), limit))


def _aside(action: Callable[[], None], patience: float = 0.0) -> None:
    """In a thread of its own. Even the log may be on the file system that has gone away."""
    with contextlib.suppress(RuntimeError):  # login nodes limit a user's threads
        thread = threading.Thread(target=action, daemon=True)
        thread.start()
        thread.join(patience)


def _positions(thread: int, ended: threading.Event) -> Iterator[tuple[FrameType, int]]:
    """Each call has a frame of its own, so equal positions are in one and the same call."""
    while not ended.wait(watch.LOOK_SECONDS) and (frame := sys._current_frames().get(thread)):
        yield frame, frame.f_lasti


def _cause(frame: FrameType, looks: int) -> str:
    # Not extract_stack, which would look for the source on the file system.
    places = [(Path(at.f_code.co_filename), line) for at, line in traceback.walk_stack(frame)]
    file, line = next((place for place in places if place[0].is_relative_to(_PACKAGE)), places[0])
    return (
        f"nothing has advanced for {watch.span(looks)}: the driver is held up at {file}, "
        f"line {line}; check that the file system answers"
    )
