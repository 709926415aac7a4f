"""File systems that cannot lock or sync, and a kernel cache that is shared or damaged."""

import errno
import fcntl
import os
import socket
import stat
import threading
import time

import numba
import pytest
from filelock import FileLock

from gibbsga import InputError, WorkError
from gibbsga.compiled import cache
from gibbsga.compiled.jit import kernel
from gibbsga.store import durable, lock
from support import wait_until


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.fixture
def no_flock(request, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", failing(getattr(request, "param", errno.ENOSYS)))
    monkeypatch.setattr(lock, "_LEASE_SECONDS", 0.9)


@pytest.mark.parametrize("no_flock", [errno.ENOSYS, errno.ENOLCK, 524], indirect=True)
def test_without_flock_there_is_still_one_writer(no_flock, tmp_path):
    with lock.locked(tmp_path), pytest.raises(InputError, match="another gibbsga is working"):
        lock.locked(tmp_path).__enter__()
    with lock.locked(tmp_path):
        durable.write_text(tmp_path / "file", "text")


@pytest.mark.usefixtures("no_flock")
def test_the_lock_of_a_driver_that_was_killed_on_another_host_expires(tmp_path, caplog):
    with lock.locked(tmp_path):
        claim = (tmp_path / lock.LEASE).read_text()
    assert socket.gethostname() in claim
    (tmp_path / lock.LEASE).write_text(claim.replace(socket.gethostname(), "another-host"))
    with lock.locked(tmp_path):
        assert "whether the gibbsga that holds it is still alive" in caplog.text


@pytest.mark.usefixtures("no_flock")
def test_a_writer_whose_folder_was_taken_over_stops(tmp_path):
    def refused():
        try:
            durable.write_text(tmp_path / "file", "text")
        except WorkError as error:
            return str(error)

    with lock.locked(tmp_path):
        assert not refused()
        (tmp_path / lock.LEASE).unlink()
        assert "took this folder over" in wait_until(refused, 10)


def test_a_folder_that_cannot_be_synced_is_no_error_but_a_failed_write_is(tmp_path, monkeypatch):
    def fsync(descriptor):
        failing(errno.EINVAL if stat.S_ISDIR(os.fstat(descriptor).st_mode) else errno.EIO)()

    monkeypatch.setattr(os, "fsync", fsync)
    durable.sync(tmp_path)
    with pytest.raises(OSError, match="Input/output"):
        durable.write_text(tmp_path / "file", "text")


def double(number):
    return 2 * number


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Makes the kernel anew, as another process would, with its cache in `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(double, "__module__", "gibbsga.compiled.toy")
    return lambda: kernel(double)


def compiles(dispatcher):
    assert dispatcher(21) == 42
    return bool(dispatcher.stats.cache_misses)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content.replace(b"\x7fELF", b"\x7fELG").replace(b"double", b"treble"),
    ],
    ids=["emptied", "cut short", "changed"],
)
def test_a_damaged_cache_recompiles_and_heals(fresh_kernel, tmp_path, damage):
    assert compiles(fresh_kernel())
    for path in tmp_path.rglob("*.nb?"):
        path.write_bytes(damage(path.read_bytes()))
    assert compiles(fresh_kernel())
    assert not compiles(fresh_kernel())


@pytest.mark.usefixtures("no_flock")
def test_the_cache_needs_no_flock(fresh_kernel):
    assert [compiles(fresh_kernel()) for _ in range(2)] == [True, False]


def test_a_process_waits_for_another_that_compiles_the_same_kernel(fresh_kernel, tmp_path):
    compiles(fresh_kernel())
    (path,) = tmp_path.rglob("*.nbc")
    path.rename(tmp_path / "to come")
    outcome, waiter = [], fresh_kernel()
    thread = threading.Thread(target=lambda: outcome.append(compiles(waiter)))
    with FileLock(path.with_suffix(".lock")):
        thread.start()
        time.sleep(0.3)
        (tmp_path / "to come").rename(path)
    thread.join(cache._PATIENCE_SECONDS)
    assert outcome == [False]
