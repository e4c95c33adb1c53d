"""The keyword arguments of a user's class, as plain data that a file can hold."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..checks import InputError, WrittenFloat, brief, suggest
from .signatures import parameters_of

Arguments = dict[str, Any]


def plain_arguments(name: str, given: Any) -> Arguments:
    """A copy of a dictionary of arguments, as TOML and JSON would give it back."""
    if not isinstance(given, Mapping) or not all(isinstance(key, str) and key.isidentifier() for key in given):
        raise InputError(f"{name}={brief(given)} must give values by the arguments' names, as in {{'layers': 3}}.")
    for key, value in given.items():
        if not _is_plain(value):
            raise InputError(
                f"{name}.{key}={brief(value)} cannot be recorded in a file. "
                "Give a number, text, true or false, or a list or dictionary of those."
            )
    return _plain(dict(given))


def with_defaults(name: str, kind: Callable[..., Any], given: Arguments, positional: int = 0) -> Arguments:
    """The arguments `given` in the setting `name`, with those of `kind`'s defaults that are plain data.

    An unknown or a missing one is refused. The first `positional` parameters are the caller's to fill.
    """
    defaults = _defaults(kind, positional)
    owner = name.removesuffix("_kwargs")
    for key in given:
        if not takes(kind, key, positional):
            raise InputError(f"The {owner} takes no argument {key!r}. {suggest(key, defaults)}".strip())
        if isinstance(defaults.get(key), bool) and isinstance(given[key], str):
            raise InputError(f"{name}.{key}={brief(given[key])} must be true or false.")
    for key, default in defaults.items():
        if default is _REQUIRED and key not in given:
            raise InputError(f"The {owner} needs the argument {key!r}. Give it in {name}.")
    return {key: _plain(default) for key, default in defaults.items() if _is_plain(default)} | given


def takes(kind: Callable[..., Any], key: str, positional: int = 0) -> bool:
    parameters = parameters_of(kind).values()
    return key in _defaults(kind, positional) or any(each.kind is each.VAR_KEYWORD for each in parameters)


def construct(kind: Callable[..., Any], arguments: Arguments, *positional: Any) -> Any:
    """Call a class. A file has no tuples, so a list goes back to being one where the default is one."""
    defaults = _defaults(kind, len(positional))
    named = {key: _like(defaults.get(key), value) for key, value in copy.deepcopy(arguments).items()}
    return kind(*positional, **named)


_REQUIRED = object()


def _defaults(kind: Callable[..., Any], positional: int) -> Arguments:
    return {
        each.name: _REQUIRED if each.default is each.empty else each.default
        for place, each in enumerate(parameters_of(kind).values())
        if each.kind is each.KEYWORD_ONLY or (each.kind is each.POSITIONAL_OR_KEYWORD and place >= positional)
    }


def _like(default: Any, value: Any) -> Any:
    if _is_plain(default) and repr(_plain(default)) == repr(value):
        return default
    return tuple(value) if isinstance(default, tuple) and isinstance(value, list) else value


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    if type(value) is dict:
        return all(type(key) is str and _is_plain(each) for key, each in value.items())
    return type(_plain(value)) in (bool, int, float, str) and value == value  # NaN would never equal its record


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return [*map(_plain, value)]
    if type(value) is dict:
        return {key: _plain(each) for key, each in value.items()}
    return value.item() if isinstance(value, np.generic) else float(value) if type(value) is WrittenFloat else value
