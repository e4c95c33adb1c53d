"""Reading the parameters of somebody's function."""

import inspect
import sys
from collections.abc import Mapping
from typing import Any

if sys.version_info >= (3, 14):
    import annotationlib

    # Or annotations would be evaluated, and they may name what is imported only under TYPE_CHECKING.
    _OPTIONS = {"annotation_format": annotationlib.Format.FORWARDREF}
else:
    _OPTIONS: dict[str, Any] = {}


def signature_of(function: Any) -> inspect.Signature:
    return inspect.signature(function, **_OPTIONS)


def parameters_of(function: Any) -> Mapping[str, inspect.Parameter]:
    """A function's parameters by name. There are none for what is not callable, or is written in C."""
    try:
        return signature_of(function).parameters
    except (TypeError, ValueError):
        return {}
