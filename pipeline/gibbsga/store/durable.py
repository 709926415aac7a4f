"""Writes that survive a power cut."""

import errno
import os
from pathlib import Path

from gibbsga.store.lock import confirm_lock

# How some network and FUSE file systems say that they cannot sync, which is no failure to write.
_NO_SYNC = {errno.EINVAL, errno.EBADF, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, 524}


def sync(path: Path) -> None:
    """Flush a file, or a folder's entries, to disk. Zarr renames atomically, but never syncs."""
    confirm_lock(path)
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
    """Replace a file in one step, so that no kill, power cut or full disk leaves half of it."""
    unfinished = path.with_name(f".{path.name}.partial")
    unfinished.write_text(text, encoding="utf-8")
    sync(unfinished)
    unfinished.replace(path)
