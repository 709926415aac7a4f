"""Writes that survive a power cut."""

import contextlib
import errno
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path

from gibbsga.store.lock import confirm_lock

# How some network and FUSE file systems say that they cannot sync, which is no failure to write.
_NO_SYNC = {errno.EINVAL, errno.EBADF, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, 524}
_AT_ONCE = 16

_deferred: ContextVar[set[Path] | None] = ContextVar("deferred", default=None)


def sync(path: Path) -> None:
    """Flush a file, or a folder's entries, to disk."""
    confirm_lock(path)
    if (deferred := _deferred.get()) is None:
        _flush(path)
    else:
        deferred.add(path)


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Put off every `sync` to the end of the outermost such block, where the disk shares them out.

    Until then, a power cut may damage any of the files.
    """
    if _deferred.get() is not None:
        yield
        return
    paths: set[Path] = set()
    before = _deferred.set(paths)
    try:
        yield
    finally:
        _deferred.reset(before)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(_flush, filter(Path.exists, paths)))


def _flush(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in _NO_SYNC:
                raise
        finally:
            os.close(descriptor)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, contents: bytes) -> None:
    """Replace a file in one step, so that no kill, power cut or full disk leaves half of it."""
    unfinished = path.with_name(f".{path.name}.partial")
    unfinished.write_bytes(contents)
    sync(unfinished)
    unfinished.replace(path)
    if _deferred.get() is not None:
        sync(path)  # under the name that it will have by then
