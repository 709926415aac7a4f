"""One writer to a results folder at a time."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from gibbsga.errors import InputError

LOCK = ".lock"


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and be its only writer. The system frees the lock when its holder dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK, timeout=0).acquire()
    except Timeout:
        raise InputError(
            f"{folder}: another gibbsga is working here; wait for it, or use another --out"
        ) from None
    except PermissionError:
        raise InputError(f"{folder}: you may not write here; use another folder") from None
    with lock:
        yield
