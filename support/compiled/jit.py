"""Compiling with numba, with a cache that survives edits, damage and read-only installs.

With NUMBA_DISABLE_JIT=1 every function here leaves plain Python, for a debugger to step through.
"""

import functools
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import caching
from numba.extending import intrinsic

from . import cache
from .compiler import Entry, Part, Shared, as_bytes, compiler_of, from_bytes

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"no_cfunc_wrapper": True, "error_model": "numpy"}
_INTERNAL = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}
_NOTICES: dict[str, tuple[str, float]] = {}
_SMALL = "a few small kernels", 2


def record(fields: list[Any], align: bool = False) -> np.dtype:
    """A structured type whose fields read as attributes, in compiled code and in plain Python alike."""
    return np.dtype((np.record, np.dtype(fields, align=align)))


def announce(module: str, what: str, seconds: float) -> None:
    """Name the kernels of a module or package, for users who wait. `seconds` are for them all, on a Zen 4 core."""
    _NOTICES[module] = what, seconds


def jit_entry(function: Function) -> Function:
    """Compile a function that Python calls. It checks no bounds, so its caller must."""
    if numba.config.DISABLE_JIT:
        return _as_if_compiled(function)
    kernel = numba.njit(function, nogil=True, pipeline_class=compiler_of(Entry), **_OPTIONS)
    kernel._cache = _KernelCache(kernel)  # noqa: SLF001 (numba has no other way to take a cache)
    return kernel


def _as_if_compiled(function: Any) -> Any:
    """Compiled code lets integers wrap round, and returns Python's scalars and not NumPy's."""

    def plain(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(plain, value))
        return value.item() if isinstance(value, np.generic) else value

    return functools.wraps(function)(np.errstate(over="ignore")(lambda *arguments: plain(function(*arguments))))


def jit_internal(function: Function) -> Function:
    """Compile a function that only compiled code calls. It may not allocate, which spares it reference counting."""
    return numba.njit(function, pipeline_class=compiler_of(Part), **_INTERNAL)


def jit_shared(function: Function) -> Function:
    """As `jit_internal`, and never copied into its callers: for large functions that several entries reach."""
    return numba.njit(function, pipeline_class=compiler_of(Shared), **_INTERNAL)


def jit_inline(function: Function) -> Function:
    """As `jit_internal`, and inlined into its callers: for functions that are small, or called from one place."""
    return numba.njit(function, forceinline=True, pipeline_class=compiler_of(Part), **_INTERNAL)


def jit_intrinsic(plain: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Declare a numba intrinsic, which emits LLVM instructions. `plain` does the same when compiling is off."""
    return lambda typer: plain if numba.config.DISABLE_JIT else intrinsic(prefer_literal=True)(typer)


class _KernelCache(caching.NullCache):
    """A file for each kernel and signature. numba's own cache misses an edit in another file, and trusts a cut one."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        if content := cache.load(self._name(signature)):
            return from_bytes(content, context)
        module = self._kernel.__module__
        _say_why_it_pauses(*_NOTICES.get(module) or _NOTICES.get(module.rpartition(".")[0], _SMALL))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # which are addresses in this process
            cache.store(self._name(signature), as_bytes(compiled))

    def _name(self, signature: Any) -> str:
        arguments = [(str(each), getattr(each, "instance_class", None)) for each in signature]
        return f"{self._kernel.__name__.lstrip('_')}-{cache.fingerprint(self._kernel, arguments, as_bytes)}.kernel"


@functools.cache
def _say_why_it_pauses(what: str, seconds: float) -> None:
    advice = "" if _say_why_it_pauses.cache_info().currsize else " `chupate compile` does all of it ahead of time."
    print(f"Compiling {what}, on first use only: up to about {seconds * _slowness():.0f} s.{advice}", file=sys.stderr)


@functools.cache
def _slowness() -> float:
    """How many times as long as a Zen 4 this processor takes, and 1 at least. Half of compiling is plain Python."""
    return max(timeit.timeit("sorted(map(str, range(1000)))", timer=time.thread_time, number=500) / 0.07, 1)
