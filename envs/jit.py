"""Compiling kernels with numba, with a cache that survives edits and read-only installs."""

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
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "error_model": "numpy"}
_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import ([\w, ]*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It checks no bounds, so its caller must."""
    folder = _cache_folder(Path(function.__code__.co_filename))
    # numba reads the folder as it decorates, so other people's kernels keep their own.
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder or ""
    try:
        return numba.njit(function, cache=folder is not None, nogil=True, error_model="numpy")
    finally:
        numba.config.CACHE_DIR = usual


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls. It may not allocate, which spares it reference counting."""
    return numba.njit(function, **_INTERNAL)


def helper(function: Function) -> Function:
    """A routine that is merged into its callers: for those that are small, or called from one place."""
    return numba.njit(function, forceinline=True, **_INTERNAL)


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
def _cache_folder(source: Path) -> str | None:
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
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("chupate."):
            self.said = True
            print("Compiling the game's kernels. This takes some seconds, on first use only.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
