"""The parameters of a user's function or class, and its keyword arguments as plain data that a file can hold."""

import copy
import inspect
import json
import sys
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any, TypeVar

from ..checks import InputError, WrittenFloat, brief, python_scalar, suggest

Arguments = dict[str, Any]
Instance = TypeVar("Instance")


def parameters_of(function: Any) -> Mapping[str, Parameter]:
    """A function's parameters by name. There are none for what is not callable, or is written in C."""
    try:
        if sys.version_info >= (3, 14):  # it would evaluate annotations, which may name what only a checker imports
            from annotationlib import Format

            return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def plain_arguments(name: str, given: object) -> Arguments:
    """A copy of a dictionary of arguments, as TOML and JSON would give it back."""
    if not isinstance(given, Mapping) or not all(isinstance(key, str) and key.isidentifier() for key in given):
        raise InputError(f"{name}={brief(given)} must give values by the arguments' names, as in {{'layers': 3}}.")
    for key, value in given.items():
        if not _is_plain(value):
            raise InputError(
                f"{name}.{key}={brief(value)} cannot be recorded in a file. "
                "Give a number, text, true or false, or a list or dictionary of those."
            )
    return {key: _plain(value) for key, value in given.items()}


def with_defaults(name: str, kind: Callable[..., object], given: Arguments, positional: int = 0) -> Arguments:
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
        if default is Parameter.empty and key not in given:
            raise InputError(f"The {owner} needs the argument {key!r}. Give it in {name}.")
    return {key: _plain(default) for key, default in defaults.items() if _is_plain(default)} | given


def takes(kind: Callable[..., object], key: str, positional: int = 0) -> bool:
    """Whether `kind` accepts `key` as a keyword, after `positional` arguments."""
    takes_all = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters_of(kind).values())
    return takes_all or key in _defaults(kind, positional)


def construct(kind: Callable[..., Instance], arguments: Arguments, *positional: object) -> Instance:
    """Call a class. A file has no tuples, so a list goes back to being one where the default is one."""
    defaults = _defaults(kind, len(positional))
    named = {key: _restore_tuples(value, defaults.get(key)) for key, value in copy.deepcopy(arguments).items()}
    return kind(*positional, **named)


def _defaults(kind: Callable[..., object], positional: int) -> Arguments:
    """The default of each parameter that a keyword can fill. That of a required one is `Parameter.empty`."""
    return {
        name: parameter.default
        for index, (name, parameter) in enumerate(parameters_of(kind).items())
        if parameter.kind is Parameter.KEYWORD_ONLY
        or (parameter.kind is Parameter.POSITIONAL_OR_KEYWORD and index >= positional)
    }


def _restore_tuples(value: object, default: object) -> object:
    if _is_plain(default) and repr(_plain(default)) == repr(value):
        return default
    return tuple(value) if isinstance(default, tuple) and isinstance(value, list) else value


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    if type(value) is dict:
        return all(type(key) is str and _is_plain(item) for key, item in value.items())
    is_scalar = type(python_scalar(value)) in (bool, int, float, WrittenFloat, str)
    return is_scalar and value == value  # NaN would never equal its saved copy


def _plain(value: object) -> object:
    """The value with lists for tuples, and Python's scalars for NumPy's."""
    return json.loads(json.dumps(value, default=python_scalar))
