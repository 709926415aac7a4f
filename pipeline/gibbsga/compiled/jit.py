"""How kernels are compiled.

Kernels allocate nothing: their callers pass in every array. That lets them run without Numba's
reference counting, whose atomic operations would cost more than a spin flip does.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.extending import overload, register_jitable

from gibbsga.compiled.cache import cache_on_disk

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk, and releases the GIL."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    # Numba raises this when no folder is writable; each process then compiles for itself.
    with contextlib.suppress(RuntimeError):
        cache_on_disk(dispatcher)
    return cast(Function, dispatcher)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that kernels call."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small function that kernels call in their inner loops."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def specialises[Function: Callable[..., Any]](
    generic: Callable[..., Any], owner: type
) -> Callable[[Function], Function]:
    """Make a function the body of `generic` when the first argument is the named tuple `owner`."""

    def register(function: Function) -> Function:
        @functools.wraps(function)
        def choose(first: Any, *_: Any) -> Function | None:
            return function if first.instance_class is owner else None

        overload(generic, jit_options={"forceinline": True, **_OPTIONS}, strict=False)(choose)
        return function

    return register
