"""Everything that a person reads, from the files in words/."""

import functools
import tomllib
from collections.abc import Sequence
from importlib import resources
from typing import Any, Literal, get_args

from ..envs.core.cards import SUITS, rank_of, suit_of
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
    forms, grammar = words(language)["lines"][line.key], words(language)["grammar"]
    cards = [f"{grammar['ranks_in_a_sentence'][rank_of(card) - 1]} de {SUITS[suit_of(card)]}" for card in line.cards]
    whole, half = divmod(line.count, 2)
    return (forms if isinstance(forms, str) else forms[line.seat == you]).format(
        who="" if line.seat is None else names[line.seat],
        cards=grammar["and"].join(filter(None, [", ".join(cards[:-1]), *cards[-1:]])),
        suit="" if line.suit is None else SUITS[line.suit],
        count=line.count,
        glasses=grammar["glasses"][2 * min(whole, 2) + half].format(count=whole),
        halves=grammar["halves"][line.count != 1].format(count=line.count),
        text=line.text,
    )
