"""What a run records of the user's classes: their arguments, and their source."""

import inspect
import linecache
from collections.abc import Callable, Iterable
from pathlib import Path

from ...support.user_code.arguments import with_defaults
from ...support.user_code.references import UserCode
from ...support.user_code.signatures import parameters_of
from ..settings import Settings

POSITIONAL = {"algorithm_kwargs": 2, "network_kwargs": 0}
"""The parameters that the trainer fills itself: an algorithm gets the settings and the network."""
_LIBRARIES = ("chupate", "torch", "stable_baselines3", "sb3_contrib", "abc", "builtins", "typing")


def with_class_defaults(
    settings: Settings, network: Callable[..., object], algorithm: Callable[..., object]
) -> Settings:
    """The settings, with the defaults of the classes' arguments written out."""
    name = "algorithm_kwargs"
    arguments = {name: with_defaults(name, algorithm, settings.algorithm_kwargs, POSITIONAL[name])}
    if not settings.init:  # there, the checkpoint's arguments come before the defaults
        width = {"width": settings.width} if "width" in parameters_of(network) else {}
        arguments["network_kwargs"] = with_defaults("network_kwargs", network, width | settings.network_kwargs)
        if "width" not in settings.network_kwargs:
            arguments["network_kwargs"].pop("width", None)  # it has a setting of its own
    return settings.changed(arguments)


def source_files(classes: Iterable[object]) -> list[tuple[str, bytes]]:
    """The names and contents of the files, or notebook cells, that define some classes and their own parents."""
    files = []
    for given in filter(None, classes):
        if isinstance(given, UserCode) and given.file:
            files += [(file.path.relative_to(given.folder).as_posix(), file.content) for file in given.beside.values()]
            if given.module not in given.beside:
                files.append((given.file.path.name, given.file.content))
            continue
        kind = given.load() if isinstance(given, UserCode) else getattr(given, "func", given)  # a partial's
        for parent in getattr(kind, "__mro__", [kind]):
            if str(getattr(parent, "__module__", "")).partition(".")[0] not in _LIBRARIES:
                files += _defining_files(parent)
    return files


def _defining_files(kind: object) -> list[tuple[str, bytes]]:
    """They are found by the functions' code, since `inspect` cannot find a class in a notebook."""
    functions = [inspect.unwrap(member) for member in (kind, *vars(kind).values()) if inspect.isfunction(member)]
    paths = {function.__code__.co_filename for function in functions if inspect.isfunction(function)}
    files = []
    for path in sorted(paths or {getattr(inspect.getmodule(kind), "__file__", None) or ""}):
        linecache.checkcache(path)
        if text := "".join(linecache.getlines(path)):
            files.append((Path(path).name if path.endswith(".py") else "cell.py", text.encode()))
    return files
