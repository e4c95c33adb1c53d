"""Everything that a person reads, from the files in words/."""

import functools
import tomllib
from collections.abc import Sequence
from importlib import resources
from typing import Any, Literal, get_args

from ..envs.core.cards import SUITS, action_name
from ..support.checks import one_of
from .story import Line

Language = Literal["en", "es"]
LANGUAGES = get_args(Language)


@functools.cache
def words(language: str) -> dict[str, Any]:
    file = resources.files("chupate.play") / "words" / f"{one_of('language', language, LANGUAGES)}.toml"
    return tomllib.loads(file.read_text(encoding="utf-8"))


def glasses(halves: int) -> str:
    return f"{halves // 2 or ''}½" if halves % 2 else str(halves // 2)


def sentence(line: Line, language: str, names: Sequence[str], you: int | None = None) -> str:
    """A line in words. An entry with two forms has one for other seats, and one for `you`."""
    forms = words(language)["lines"][line.key]
    return (forms if isinstance(forms, str) else forms[line.seat == you]).format(
        who="" if line.seat is None else names[line.seat],
        cards=", ".join(map(action_name, line.cards)),
        suit="" if line.suit is None else SUITS[line.suit],
        count=line.count,
        glasses=glasses(line.count),
        text=line.text,
    )
