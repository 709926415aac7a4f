"""How kernels are compiled and cached.

Kernels allocate nothing: their callers pass in every array. That lets them run without Numba's
reference counting, whose atomic operations would cost more than a spin flip does.
"""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.extending import overload, register_jitable

from gibbsga.version import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk, and releases the GIL."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    # Numba raises this when no folder is writable; each process then compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def routine(function: Function) -> Function:
    """Compile a function that kernels call."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Compile a small function that kernels call in their inner loops."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def specialises(generic: Callable[..., Any], owner: type) -> Callable[[Function], Function]:
    """Make a function the body of `generic` when the first argument is the named tuple `owner`."""

    def register(function: Function) -> Function:
        @functools.wraps(function)
        def choose(first: Any, *_: Any) -> Function | None:
            return function if first.instance_class is owner else None

        overload(generic, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(choose)
        return function

    return register


class _KeyedOnAllSource(CompileResultCacheImpl):  # type: ignore[misc]
    """Numba keys on the CPU, but only on the kernel's own file, so it misses edits to callees."""

    def __init__(self, function: Callable[..., Any]) -> None:
        # The import layers let a kernel reach no compiled code but that of these packages.
        self._digest = source_digest(function.__module__.split(".")[1], "models", "compiled")
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        # Numba writes a new index before the code, so a file name must never be used again.
        return super().get_filename_base(f"{fullname}-{self._digest}-{numba.__version__}", abiflags)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's index has no lock: two writers could file one's code under the other's CPU."""

    _impl_class = _KeyedOnAllSource

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # A full disk or a busy lock only costs the next process a compilation.
        with contextlib.suppress(OSError), FileLock(Path(self.cache_path, "kernels.lock"), 10):
            super().save_overload(signature, compiled)
