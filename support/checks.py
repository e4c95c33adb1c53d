"""Refusing bad input, in words that name the value, the reason and the way out."""

import difflib
import math
import numbers
import reprlib
import shlex
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np


class InputError(ValueError):
    """A mistake in what the caller supplied. The command line shows it without a traceback."""


def brief(value: object) -> str:
    """A value's repr, cut short if it is huge."""
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 80
    try:
        return shortener.repr(value.item() if isinstance(value, np.generic) else value)
    except ValueError:  # Python refuses to print an integer of thousands of digits
        return "a huge number"


def printable(text: str) -> str:
    """Somebody's text without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def quoted(path: object) -> str:
    """A path as it must be typed in a shell."""
    return f'"{path}"' if sys.platform == "win32" else shlex.quote(str(path))


def whole(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise InputError(f"{name}={brief(value)} must be a whole number from {low:,} to {high:,}.")
    return int(value)


def count(name: str, value: Any, low: int, high: int) -> int:
    """A whole number as people write one in a file: 1e6 will do."""
    return whole(name, int(value) if isinstance(value, float) and value.is_integer() else value, low, high)


def number(name: str, value: Any, low: float, high: float) -> float:
    real: Any = value if isinstance(value, numbers.Real) and not isinstance(value, bool) else math.nan
    if not low <= real <= high:
        raise InputError(f"{name}={brief(value)} must be a number from {low:g} to {high:g}.")
    return float(real)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name}={brief(value)} must be true or false.")
    return bool(value)


def suggest(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them all."""
    known = list(known)
    nearest = difflib.get_close_matches(str(word)[:80].lower(), known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}." if known else ""


def one_of(what: str, word: Any, known: Iterable[str]) -> str:
    known = list(known)
    if not isinstance(word, str) or word not in known:
        raise InputError(f"Unknown {what} {brief(word)}. {suggest(word, known)}")
    return word
