"""One writer to a results folder at a time."""

import contextlib
import errno
import logging
import os
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

from gibbsga.errors import InputError, WorkError

LOCK, LEASE = ".lock", ".lease"

_log = logging.getLogger("gibbsga")
# How Lustre without `flock`, NFS without its lock daemon and Cray's DVS (524) refuse to lock.
_NO_LOCKS = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, 524}
_LEASE_SECONDS = 30.0

_leases: dict[Path, SoftFileLease] = {}


def is_writable(folder: Path) -> bool:
    return os.access(folder, os.W_OK)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and be its only writer. The lock ends with its holder, even a killed one."""
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(folder / LOCK, timeout=0, fallback_to_soft=False))
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                stack.enter_context(_leased(folder))
        except Timeout:
            raise InputError(
                f"{folder}: another gibbsga is working here; wait for it, or use another --out"
            ) from None
        except PermissionError:
            raise InputError(f"{folder}: you may not write here; use another folder") from None
        yield


@contextlib.contextmanager
def _leased(folder: Path) -> Iterator[None]:
    """A file that its holder keeps touching. Others take it over once they have seen that stop."""
    lease = SoftFileLease(folder / LEASE, lease_duration=_LEASE_SECONDS, thread_local=False)
    try:
        lease.acquire(timeout=0.2)
    except Timeout:
        _log.warning(
            "%s: waiting %.0f s to see whether the gibbsga that holds it is still alive",
            folder,
            _LEASE_SECONDS,
        )
        lease.acquire(timeout=1.2 * _LEASE_SECONDS)
    _leases[folder.absolute()] = lease
    try:
        yield
    finally:
        del _leases[folder.absolute()]
        lease.release()


def confirm_lock(path: Path) -> None:
    """Stop a writer that was paused for so long that another has taken its folder over."""
    for folder, lease in _leases.copy().items():
        if lease.compromise and path.absolute().is_relative_to(folder):
            raise WorkError(
                f"{folder}: another gibbsga took this folder over while this one was paused; when "
                "that has finished, check the folder with `gibbsga verify`"
            )
