"""Reading a command line into a dataclass of options."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import tyro
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

from ..support.checks import InputError, read_count
from ..support.files import expand_home

Options = TypeVar("Options")


class _BadCountError(Exception):
    """Not a ValueError, whose reason tyro would drop when the flag takes several values."""


def _count(word: str) -> int:
    try:
        return read_count("", word)
    except InputError:
        raise _BadCountError(word) from None


def _flag_reader(flag: PrimitiveTypeInfo) -> PrimitiveConstructorSpec | None:
    """Every int is read as a count, and every path has its ~ expanded."""
    readers: dict[type, Callable[[str], object]] = {int: _count, Path: expand_home}
    if flag.type not in (int, Path):
        return None
    return PrimitiveConstructorSpec(
        nargs=1,
        metavar=flag.type.__name__.upper(),
        instance_from_str=lambda words: readers[flag.type](words[0]),
        is_instance=lambda value: isinstance(value, flag.type),
        str_from_instance=lambda value: [str(value)],
    )


def parse(options: type[Options], command: str, arguments: Sequence[str], no_flags: bool = False) -> Options:
    """A dataclass of options from a command line. With `no_flags`, a switch such as --speech also has --no-speech."""
    markers = (tyro.conf.OmitArgPrefixes, tyro.conf.DisallowNone, *([] if no_flags else [tyro.conf.FlagCreatePairsOff]))
    registry = ConstructorRegistry()
    registry.primitive_rule(_flag_reader)
    try:
        return tyro.cli(options, prog=f"chupate {command}", args=arguments, config=markers, registry=registry)
    except _BadCountError as error:
        read_count(_flag_before(str(error), arguments), str(error))  # refuses it again, now by its flag's name
        raise


def _flag_before(value: str, arguments: Sequence[str]) -> str:
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return next((word for word in reversed(words[: words.index(value)]) if word.startswith("--")), "count")


def given(arguments: Sequence[str]) -> set[str]:
    """The options that were typed, as against left at their defaults."""
    return {word[2:].partition("=")[0].replace("-", "_") for word in arguments if word.startswith("--")}
