"""The kernels' cache on disk, which many processes and machines may share.

Numba's own has an index that it does not lock, so two writers could file one's code under the
other's CPU, and it runs or trips over whatever a damaged file holds.
"""

import contextlib
import hashlib
import pickle
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.serialize import dumps

from gibbsga.version import source_digest

_PATIENCE_SECONDS = 60.0  # with another process that compiles the same kernel
_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_on_disk(dispatcher: Any) -> None:
    """Make a dispatcher load its code, or else wait its turn: one process compiles for all."""
    dispatcher._cache = cache = _KernelCache(dispatcher.py_func)
    load_or_compile = dispatcher.compile

    def take_turns(signature: Any) -> Any:
        key = cache._index_key(signature, dispatcher.targetctx.codegen())
        # Numba's lock comes first: a thread that holds it may need this kernel for another.
        with global_compiler_lock, contextlib.ExitStack() as turn:
            if not cache.files.read(key):
                # Without the lock, as on a file system that has none, work is merely repeated.
                with contextlib.suppress(OSError):
                    path = cache.files.path(key).with_suffix(".lock")
                    turn.enter_context(FileLock(path, _PATIENCE_SECONDS, fallback_to_soft=False))
            return load_or_compile(signature)

    dispatcher.compile = take_turns


class _KeyedOnAllSource(CompileResultCacheImpl):  # type: ignore[misc]
    """Numba keys on the CPU, but only on the kernel's own file, so it misses edits to callees."""

    def __init__(self, function: Callable[..., Any]) -> None:
        # The import layers let a kernel reach no compiled code but that of these packages.
        self._digest = source_digest(function.__module__.split(".")[1], "models", "compiled")
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return super().get_filename_base(f"{fullname}-{self._digest}-{numba.__version__}", abiflags)


class _Files:
    """A file with a checksum for each signature and CPU, which is replaced in one step."""

    def __init__(self, folder: str, stem: str) -> None:
        self._folder, self._stem = Path(folder), stem

    def path(self, key: Any) -> Path:
        signature, *machine_and_code = key
        name = hashlib.sha256(f"{list(map(str, signature))}{machine_and_code}".encode())
        return self._folder / f"{self._stem}.{name.hexdigest()[:16]}.nbc"

    def read(self, key: Any) -> bytes | None:
        try:
            content = self.path(key).read_bytes()
        except OSError:
            return None
        digest, body = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        return body if hashlib.sha256(body).digest() == digest else None

    def load(self, key: Any) -> Any:
        saved_key, code = pickle.loads(body) if (body := self.read(key)) else (None, None)
        return code if saved_key == key else None  # two types may have one name

    def save(self, key: Any, code: Any) -> None:
        body, unfinished = dumps((key, code)), self._folder / f"{uuid.uuid4().hex}.partial"
        try:
            unfinished.write_bytes(hashlib.sha256(body).digest() + body)
            unfinished.replace(self.path(key))
        finally:
            unfinished.unlink(missing_ok=True)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    _impl_class = _KeyedOnAllSource

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = self.files = _Files(self.cache_path, self._impl.filename_base)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk only costs the next process a compilation
            super().save_overload(signature, compiled)
