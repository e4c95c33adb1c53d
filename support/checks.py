"""Refusing bad input, in words that name the value, the reason and the way out."""

import contextlib
import difflib
import numbers
import re
import reprlib
import shlex
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from fractions import Fraction
from typing import TypeVar

import numpy as np

_UNITS = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "G": 10**9}
_COUNT = re.compile(r"([+-]?\d{1,60}(?:[.,]\d{1,60})?)([eE][+-]?\d{1,2})? ?([kKMG]?)", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(([.,])\d{3}(\2\d{3})+|([' ]\d{3})+)")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d*[.,](00|\d{3}|\d{3,}0)")  # 10,00 and 10,0000 are no ways to write ten either
Class = TypeVar("Class", bound=type)


class InputError(ValueError):
    """A mistake in what the caller supplied. The command line shows it without a traceback."""


class MissingExtra(InputError, ModuleNotFoundError):
    """An optional library is not installed."""


@contextlib.contextmanager
def errors_at(where: object) -> Iterator[None]:
    """Say where in a user's input a mistake in this block lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


@contextlib.contextmanager
def extra(name: str) -> Iterator[None]:
    """If an import in this block fails, say how to install the optional extra that has it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(f"That needs {error.name}. Run: pip install 'chupate-dos[{name}]'") from error


class WrittenFloat(float):
    """A float from a file that keeps its text, so that `count` can refuse an ambiguous 100.000."""

    def __init__(self, text: str) -> None:
        self.text = text


def python_scalar(value: object) -> object:
    """Python's number or bool for NumPy's. Any other value stays as it is."""
    return value.item() if isinstance(value, np.generic) else value


def brief(value: object) -> str:
    """A value's repr, cut short if it is huge."""
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 80
    try:
        return shortener.repr(python_scalar(value))
    except ValueError:  # Python refuses to print an integer of thousands of digits
        return "a huge number"


def printable(text: str) -> str:
    """Text with spaces in place of the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def quoted(path: object) -> str:
    """A path as it must be typed in a shell."""
    return f'"{path}"' if sys.platform == "win32" else shlex.quote(str(path))


def whole(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise InputError(f"{name}={brief(value)} must be a whole number from {low:,} to {high:,}.")
    return int(value)


def count(name: str, value: object, low: int, high: int) -> int:
    """A whole number in a range, in any form that `as_count` takes."""
    return whole(name, as_count(name, value), low, high)


def as_count(name: str, value: object) -> object:
    """An int for a float such as 1e6, or for text that `read_count` takes. What is no count is left to the caller."""
    if isinstance(value, str | WrittenFloat):
        return read_count(name, value if isinstance(value, str) else value.text)
    value = python_scalar(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def read_count(name: str, text: str) -> int:
    """A whole number as people write one, read exactly: 100000, 100_000, 1e5, 100k, 1.5M or 1,000,000."""
    plain = " ".join(text.split()).replace("_", "")
    if match := _COUNT.fullmatch(re.sub("[.,' ]", "", plain) if _GROUPED.fullmatch(plain) else plain):
        digits, exponent, unit = match.groups("")
        if _AMBIGUOUS.fullmatch(digits) and not exponent:
            raise InputError(f"{name}={text} is ambiguous: is that a decimal mark? Write as in 20_000 or 1.5M.")
        exact = Fraction(digits.replace(",", ".") + exponent) * _UNITS[unit]
        if exact.denominator == 1:
            return int(exact)
    raise InputError(f"{name}={brief(text)} must be a whole number, written as in 20000, 20_000, 2e4, 20k or 5M.")


def number(name: str, value: object, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value < low or not value <= high:  # or NaN
        raise InputError(f"{name}={brief(value)} must be a number from {low:g} to {high:g}.")
    return float(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name}={brief(value)} must be true or false.")
    return bool(value)


def suggest(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them all."""
    known = list(known)
    nearest = difflib.get_close_matches(str(word)[:80].lower(), known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}." if known else ""


def one_of(what: str, word: object, known: Collection[str]) -> str:
    if not isinstance(word, str) or word not in known:
        raise InputError(f"Unknown {what} {brief(word)}. {suggest(word, known)}")
    return word


class _Fixed:
    """Fixed when the object is made."""

    # There is no __get__, so a read goes straight to the instance.

    def __init__(self, name: str, is_stored: bool) -> None:
        self._name, self._is_stored = name, is_stored

    def __set__(self, instance: object, value: object) -> None:
        if not self._is_stored or self._name in vars(instance):
            raise InputError(f"{self._name} is fixed when this {type(instance).__name__} is made. Make a new one.")
        vars(instance)[self._name] = value


def fixed(names: Collection[str], stored: Collection[str]) -> Callable[[Class], Class]:
    """A class decorator. The `stored` attributes can be assigned once, by `__init__`, and the other `names` never."""

    def decorate(cls: Class) -> Class:
        for name in {*names, *stored} - vars(cls).keys():
            guard = _Fixed(name, name in stored)
            setattr(cls, name, guard if name in stored else property(None, guard.__set__, doc=_Fixed.__doc__))
        return cls

    return decorate
