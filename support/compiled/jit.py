"""Compiling with numba, with a cache that survives edits, damage and read-only installs.

With NUMBA_DISABLE_JIT=1 every function here leaves plain Python, for a debugger to step through.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import caching
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Signature
from numba.extending import intrinsic

from . import cache
from .compiler import Entry, Part, Shared, as_bytes, compiler_of, from_bytes

Function = TypeVar("Function", bound=Callable[..., object])
Intrinsic = tuple[Signature, Callable[[BaseContext, ir.IRBuilder, Signature, Sequence[ir.Value]], ir.Value]] | None
"""What numba asks of an intrinsic: its signature and its code generator, or None if the arguments' types are wrong."""

_OPTIONS = {"no_cfunc_wrapper": True, "error_model": "numpy"}
_INTERNAL = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}


def record(fields: Sequence[tuple[object, ...]], align: bool = False) -> np.dtype:
    """A structured type whose fields read as attributes, in compiled code and in plain Python alike."""
    return np.dtype((np.record, np.dtype(list(fields), align=align)))


def jit_entry(function: Function) -> Function:
    """Compile a function that Python calls. It checks no bounds, so its caller must."""
    if numba.config.DISABLE_JIT:
        return _as_if_compiled(function)
    kernel = numba.njit(function, nogil=True, pipeline_class=compiler_of(Entry), **_OPTIONS)
    kernel._cache = _KernelCache(kernel)  # noqa: SLF001 (numba has no other way to take a cache)
    return kernel


def _as_if_compiled(function: Callable[..., object]) -> Any:
    """Compiled code lets integers wrap round, and returns Python's scalars and not NumPy's."""

    def plain(value: object) -> object:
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


def jit_intrinsic(plain: Callable[..., object]) -> Callable[[Callable[..., Intrinsic]], Any]:
    """Declare a numba intrinsic, which emits LLVM instructions. `plain` does the same when compiling is off."""
    return lambda typer: plain if numba.config.DISABLE_JIT else intrinsic(prefer_literal=True)(typer)


class _KernelCache(caching.NullCache):
    """A file for each kernel and signature. numba's cache misses edits in other files, and trusts truncated ones."""

    def __init__(self, kernel: Dispatcher) -> None:
        self._kernel = kernel

    def load_overload(self, signature: Sequence[types.Type], context: BaseContext) -> CompileResult | None:
        context.refresh()
        if content := cache.load(self._name(signature)):
            return from_bytes(content, context)
        _print_notice()
        return None

    def save_overload(self, signature: Sequence[types.Type], compiled: CompileResult) -> None:
        if not compiled.library.has_dynamic_globals:  # which are addresses in this process
            cache.store(self._name(signature), as_bytes(compiled))

    def _name(self, signature: Sequence[types.Type]) -> str:
        arguments = [(str(kind), getattr(kind, "instance_class", None)) for kind in signature]
        name = self._kernel.py_func.__name__.lstrip("_")
        return f"{name}-{cache.fingerprint(self._kernel, arguments, as_bytes)}.kernel"


@functools.cache
def _print_notice() -> None:
    print("Compiling, on first use only. `chupate compile` does it all at once, in under a minute.", file=sys.stderr)
