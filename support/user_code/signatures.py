"""Reading the parameters of a user's function."""

import inspect
import sys
from collections.abc import Callable, Mapping


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """As `inspect.signature`, without evaluating annotations: they may name what only a type checker imports."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def parameters_of(function: object) -> Mapping[str, inspect.Parameter]:
    """A function's parameters by name. There are none for what is not callable, or is written in C."""
    try:
        return signature_of(function).parameters if callable(function) else {}
    except (TypeError, ValueError):
        return {}
