"""What is slow to make, kept on disk: compiled kernels and arrays. A damaged or unwritable cache is no error."""

import contextlib
import functools
import hashlib
import inspect
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numba
import numpy as np
import platformdirs
import safetensors.numpy
from numba.core.registry import cpu_target

from ..files import write_file

Arrays = dict[str, np.ndarray]
_DIGEST = hashlib.sha256().digest_size
_PACKAGE = __name__.partition(".")[0] + "."


class CacheWarning(UserWarning):
    """Something will have to be made again, as when the disk is full."""


def cached_arrays(name: str, doing: str, compute: Callable[[], Arrays]) -> Arrays:
    """What `compute` returns, from the disk if it is there. Otherwise the message `doing` is printed first."""
    name = f"{name}-{fingerprint(compute)}.arrays"
    if content := load(name):
        return safetensors.numpy.load(content)
    print(f"{doing}, on first use only.", file=sys.stderr)
    arrays = compute()
    store(name, safetensors.numpy.save(arrays))
    return arrays


def load(name: str) -> bytes | None:
    """What was stored under a name, if it is undamaged. Read-only folders before the one in use are searched too."""
    for folder in _folders():
        with contextlib.suppress(OSError), (folder / name).open("rb") as file:
            digest = file.read(_DIGEST)
            content = file.read()
            if hashlib.sha256(content).digest() == digest:
                return content
        if folder == folder_in_use():
            break
    return None


def store(name: str, content: bytes) -> None:
    if folder := folder_in_use():
        try:
            write_file(folder / name, hashlib.sha256(content).digest() + content)
        except OSError as error:
            warnings.warn(error.strerror or str(error), CacheWarning, stacklevel=1)


@functools.cache
def folder_in_use() -> Path | None:
    """The first of the folders that can be written."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


@functools.cache
def _folders() -> list[Path]:
    """The cache folders, by preference. Their name depends on the processor and on the libraries' versions."""
    kind = cpu_target.target_context.codegen().magic_tuple(), numba.__version__, np.__version__, sys.version_info[:2]
    places = [Path(numba.config.CACHE_DIR).absolute()] if numba.config.CACHE_DIR else []
    places.append(Path(__file__).with_name("__pycache__"))
    with contextlib.suppress(RuntimeError):  # there is no home folder
        places.append(platformdirs.user_cache_path("chupate", appauthor=False))
    return [place / f"kernels-{fingerprint(kind)}" for place in places if place.is_absolute()]


def fingerprint(*values: object) -> str:
    """A hash of some values, and of all the code and constants of this project that they reach, in any file.

    Comments, the text of docstrings, line numbers and unrelated code do not enter it.
    """
    digest = hashlib.sha256()
    numbers: dict[FunctionType | type, int] = {}  # of the functions and classes met so far
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if isinstance(value, FunctionType | type) and value in numbers:
            value = f"again {numbers[value]}"
        elif isinstance(value, FunctionType | type):
            numbers[value] = len(numbers)
        label, parts = _label_and_parts(value)
        digest.update(f"{label} {len(parts)}\n".encode())
        waiting += parts
    return digest.hexdigest()[:16]


def _label_and_parts(value: object) -> tuple[str, list[object]]:
    """A label that is the same in every process, and the other values on which this one depends."""
    if isinstance(value, tuple | list):
        return "sequence", list(value)
    if isinstance(value, set | frozenset | dict):
        return "collection", list(value.items()) if isinstance(value, dict) else sorted(value, key=repr)
    if isinstance(value, np.ndarray):
        return "array", [value.dtype, value.shape, value.tobytes()]
    if isinstance(value, CodeType):
        return "code", [value.co_code, value.co_names, value.co_varnames, value.co_consts]
    if isinstance(value, ModuleType):
        return value.__name__, []
    if hasattr(value, "__wrapped__"):  # by numba or by functools
        return "wrapper", [value.__wrapped__, getattr(value, "targetoptions", None)]
    if not callable(value):
        return repr(value), []
    name = f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', type(value).__name__)}"
    if name.startswith(_PACKAGE) and isinstance(value, FunctionType):
        return name, _used_by(value)
    if name.startswith(_PACKAGE) and isinstance(value, type):
        methods = [getattr(member, "fget", member) for member in vars(value).values()]
        return name, [getattr(value, "_fields", None), *filter(inspect.isfunction, methods)]
    return name, []


def _used_by(function: FunctionType) -> list[object]:
    code = function.__code__
    names = _names_in(code)
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [vars(value) for value in used if isinstance(value, ModuleType) and value.__name__.startswith(_PACKAGE)]
    used += [module[name] for module in modules for name in names if name in module]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    constants = tuple(None if constant is function.__doc__ else constant for constant in code.co_consts)
    return [code.replace(co_consts=constants), function.__defaults__, function.__kwdefaults__, *used]


def _names_in(code: CodeType) -> list[str]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names_in(constant))
    return [*code.co_names, *inner]
