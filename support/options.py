"""Dataclass fields that carry their own range and help, so that flags, files and forms can be derived from them."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

from .checks import count, number, one_of

Check = Callable[[str, Any], Any]
"""Takes an option's name and value. Returns the value in its plain form, or raises InputError."""


def option(default: Any, check: Check, help: str, kw_only: bool = False) -> Any:
    """A field. One whose default is None also takes None."""
    return dataclasses.field(default=default, kw_only=kw_only, metadata={"check": check, "help": help})


def check_options(options: Any) -> None:
    """Check every field of a frozen dataclass. NumPy's scalars become Python's, which JSON can hold."""
    for field in dataclasses.fields(options):
        value = getattr(options, field.name)
        if "check" in field.metadata and (value is not None or field.default is not None):
            object.__setattr__(options, field.name, field.metadata["check"](field.name, value))


def counts(low: int, high: int) -> Check:
    return lambda name, value: count(name, value, low, high)


def numbers(low: float, high: float) -> Check:
    return lambda name, value: number(name, value, low, high)


def words(known: Iterable[str]) -> Check:
    return lambda name, value: one_of(name, value, known)
