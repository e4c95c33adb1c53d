"""Reading a command line into a dataclass of options."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import tyro
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

from ..support.checks import InputError, read_count
from ..support.files import expand_home

Options = TypeVar("Options")


def parse(options: type[Options], command: str, arguments: Sequence[str], no_flags: bool = False) -> Options:
    """A dataclass of options from a command line. With `no_flags`, a switch such as --speech also has --no-speech."""
    markers = (tyro.conf.OmitArgPrefixes, tyro.conf.DisallowNone, *([] if no_flags else [tyro.conf.FlagCreatePairsOff]))
    typed = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    registry = ConstructorRegistry()

    def count(word: str) -> int:
        flags = [earlier for earlier in typed[: typed.index(word)] if earlier.startswith("--")]
        try:
            return read_count(flags[-1], word)
        except InputError as error:  # tyro would drop a ValueError's reason when the flag takes several values
            raise SystemExit(str(error)) from None

    @registry.primitive_rule
    def read_counts_and_paths(flag: PrimitiveTypeInfo) -> PrimitiveConstructorSpec | None:
        if flag.type not in (int, Path):
            return None
        return PrimitiveConstructorSpec(
            nargs=1,
            metavar=flag.type.__name__.upper(),
            instance_from_str=lambda words: count(words[0]) if flag.type is int else expand_home(words[0]),
            is_instance=lambda value: isinstance(value, flag.type),
            str_from_instance=lambda value: [str(value)],
        )

    return tyro.cli(options, prog=f"chupate {command}", args=arguments, config=markers, registry=registry)


def given(arguments: Sequence[str]) -> set[str]:
    """The names of the options that were typed."""
    return {word[2:].partition("=")[0].replace("-", "_") for word in arguments if word.startswith("--")}
