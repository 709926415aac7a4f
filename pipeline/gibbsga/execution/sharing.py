"""Building a value once for all the threads that use it at the same time."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import Any


class _Slot:
    def __init__(self) -> None:
        self.building = threading.Lock()
        self.value: Any = None


_lock = threading.Lock()
_slots: weakref.WeakValueDictionary[Hashable, _Slot] = weakref.WeakValueDictionary()


@contextlib.contextmanager
def shared[Value](key: Hashable, build: Callable[[], Value]) -> Iterator[Value]:
    """The value is forgotten when its last user leaves, so sharing never costs memory."""
    with _lock:
        slot = _slots.setdefault(key, _Slot())
    with slot.building:
        if slot.value is None:
            slot.value = build()
    yield slot.value
