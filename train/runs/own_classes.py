"""What a run records of the user's classes: their arguments, and their source."""

import inspect
import linecache
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...support.user_code.arguments import with_defaults
from ...support.user_code.references import UserCode
from ...support.user_code.signatures import parameters_of
from ..settings import Settings

POSITIONAL = {"algorithm_kwargs": 2, "network_kwargs": 0}
"""The parameters that the trainer fills itself: an algorithm gets the settings and the network."""
_LIBRARIES = ("chupate", "torch", "stable_baselines3", "sb3_contrib", "abc", "builtins", "typing")


def with_class_defaults(settings: Settings, network: Any, algorithm: Any) -> Settings:
    """The settings, with the defaults of the classes' arguments written out."""
    name = "algorithm_kwargs"
    found = {name: with_defaults(name, algorithm, settings.algorithm_kwargs, POSITIONAL[name])}
    if not settings.init:  # there, the checkpoint's arguments come before the defaults
        width = {"width": settings.width} if "width" in parameters_of(network) else {}
        found["network_kwargs"] = with_defaults("network_kwargs", network, width | settings.network_kwargs)
        if "width" not in settings.network_kwargs:
            found["network_kwargs"].pop("width", None)  # it has a setting of its own
    return settings.changed(found)


def source_files(classes: Iterable[Any]) -> list[tuple[str, bytes]]:
    """The names and contents of the files, or notebook cells, that define some classes and their own parents."""
    files = []
    for given in filter(None, classes):
        if isinstance(given, UserCode) and given.file:
            files += [(file.path.relative_to(given.folder).as_posix(), file.content) for file in given.beside.values()]
            if given.module not in given.beside:
                files.append((given.file.path.name, given.file.content))
            continue
        kind = given.load() if isinstance(given, UserCode) else getattr(given, "func", given)  # a partial's
        for each in getattr(kind, "__mro__", [kind]):
            if str(getattr(each, "__module__", "")).partition(".")[0] not in _LIBRARIES:
                files += _defining_files(each)
    return files


def _defining_files(kind: Any) -> list[tuple[str, bytes]]:
    """They are found by the functions' code, since `inspect` cannot find a class in a notebook."""
    functions = [inspect.unwrap(each) for each in (kind, *vars(kind).values()) if inspect.isfunction(each)]
    paths = {each.__code__.co_filename for each in functions if inspect.isfunction(each)}
    files = []
    for path in sorted(paths or {getattr(inspect.getmodule(kind), "__file__", None) or ""}):
        linecache.checkcache(path)
        if text := "".join(linecache.getlines(path)):
            files.append((Path(path).name if path.endswith(".py") else "cell.py", text.encode()))
    return files
