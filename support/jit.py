"""Compiling with numba, with a cache that survives edits and read-only installs.

With NUMBA_DISABLE_JIT=1 every function here leaves plain Python, for a debugger to step through.
"""

import functools
import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "error_model": "numpy"}
_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import ([\w, ]*)", re.MULTILINE)


def record(fields: list[Any], align: bool = False) -> np.dtype:
    """A structured type whose fields read as attributes, in compiled code and in plain Python alike."""
    return np.dtype((np.record, np.dtype(fields, align=align)))


def jit_entry(function: Function) -> Function:
    """Compile a function that Python calls. It checks no bounds, so its caller must."""
    if numba.config.DISABLE_JIT:
        return _as_if_compiled(function)
    folder = cache_folder(Path(function.__code__.co_filename))
    # numba reads the folder as it decorates, so other people's kernels keep their own.
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder or ""
    try:
        return numba.njit(function, cache=folder is not None, nogil=True, error_model="numpy")
    finally:
        numba.config.CACHE_DIR = usual


def _as_if_compiled(function: Any) -> Any:
    """Compiled code lets integers wrap round, and returns Python's scalars and not NumPy's."""

    def plain(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(plain, value))
        return value.item() if isinstance(value, np.generic) else value

    return functools.wraps(function)(np.errstate(over="ignore")(lambda *arguments: plain(function(*arguments))))


def jit_internal(function: Function) -> Function:
    """Compile a function that only compiled code calls. It may not allocate, which spares it reference counting."""
    return numba.njit(function, **_INTERNAL)


def jit_inline(function: Function) -> Function:
    """As `jit_internal`, and inlined into its callers: for functions that are small, or called from one place."""
    return numba.njit(function, forceinline=True, **_INTERNAL)


def jit_intrinsic(plain: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Declare a numba intrinsic, which emits LLVM instructions. `plain` does the same when compiling is off."""
    return lambda typer: plain if numba.config.DISABLE_JIT else intrinsic(prefer_literal=True)(typer)


@functools.cache
def _imports(source: Path) -> list[Path]:
    found = []
    for dots, module, names in _RELATIVE_IMPORT.findall(source.read_text(encoding="utf-8")):
        package = source.parents[len(dots) - 1]
        for name in [module, *(f"{module}.{name.strip()}" for name in names.split(","))]:
            found.append(package.joinpath(*name.split(".")).with_suffix(".py"))
    return [path for path in found if path.is_file()]


def _fingerprint(source: Path) -> str:
    """A hash of a file and all that it imports: numba by itself misses an edit to a kernel in another file."""
    sources = [source]
    for path in sources:
        sources.extend(imported for imported in _imports(path) if imported not in sources)
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


@functools.cache
def cache_folder(source: Path) -> str | None:
    """Where to keep what this version of a file produces, or None if nothing can be written."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    for root in (numba.config.CACHE_DIR, source.parent / "__pycache__", Path(home, "chupate")):
        folder = Path(root, f"kernels-{source.stem}-{_fingerprint(source)}")
        if not folder.is_absolute():
            continue
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return str(folder)
    return None


class _Notice(event.Listener):
    """Says why the first run pauses."""

    said = False

    def on_start(self, started: Any) -> None:
        # This hears everybody's compiling, and a function that numba generates may have no module.
        function = getattr(started.data.get("dispatcher"), "py_func", None)
        if not self.said and str(getattr(function, "__module__", "")).startswith("chupate."):
            self.said = True
            print("Compiling the game's kernels. This can take a minute, on first use only.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
