"""Keeping a library's needless warnings from the user."""

import contextlib
import threading
import warnings
from collections.abc import Iterator

# The filters belong to the whole process, so two threads would restore each other's.
_filters = threading.RLock()


@contextlib.contextmanager
def muted(pattern: str) -> Iterator[None]:
    with _filters, warnings.catch_warnings():
        warnings.filterwarnings("ignore", pattern)
        yield
