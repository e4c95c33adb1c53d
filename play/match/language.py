"""Everything that a person reads, from the files in words/."""

import functools
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from ...envs.core.cards import DRAW, NAME_SUIT, SILENT, SUITS, rank_of, suit_of
from ...envs.render.scene import Scene
from .seats import HOST, NAMES
from .story import Line

Language = Literal["en", "es"]
LANGUAGES = get_args(Language)
Json = bool | float | str | Sequence["Json"] | Mapping[str, "Json"] | None


@functools.cache
def words(language: str) -> dict[str, Any]:
    file = Path(__file__).with_name("words") / f"{language}.toml"
    return tomllib.loads(file.read_text(encoding="utf-8"))


def in_language(name: str, language: str) -> str:
    """A name as it is shown. Records call a person who gave none "Person", in any language."""
    return words(language)["labels"]["person"] if name == NAMES[HOST] else name


def cards_in_words(cards: Sequence[int], language: str) -> str:
    grammar = words(language)["grammar"]
    names = [f"{grammar['ranks_in_a_sentence'][rank_of(card) - 1]} de {SUITS[suit_of(card)]}" for card in cards]
    return grammar["and"].join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def move_in_words(action: int, scene: Scene, names: Sequence[str], language: str) -> str:
    """A move's name in a hint or a review. Under a debt, drawing is called taking the debt."""
    moves = words(language)["moves"]
    if action < NAME_SUIT:
        return moves["card"].format(cards=cards_in_words([action], language))
    if action < DRAW:
        return moves["suit"].format(suit=SUITS[action - NAME_SUIT])
    if action == DRAW:
        return moves["take" if scene.debt else "draw"]
    return moves[scene.question][action == SILENT].format(who=names[scene.turn])


def percent(chance: float) -> str:
    """Only a certainty reads 100%."""
    return f"{min(chance, 0.99) if chance < 1 else 1:.0%}"


def sentence(line: Line, language: str, names: Sequence[str], you: int | None = None) -> str:
    """A line in words. An entry with two forms has one for other seats, and one for `you`."""
    forms, grammar = words(language)["lines"][line.key], words(language)["grammar"]
    whole, half = divmod(line.count, 2)
    return (forms if isinstance(forms, str) else forms[line.seat == you and not line.by_bot]).format(
        who="" if line.seat is None else in_language(names[line.seat], language) + " (bot)" * line.by_bot,
        cards=cards_in_words(line.cards, language),
        suit="" if line.suit is None else SUITS[line.suit],
        count=line.count,
        glasses=grammar["glasses"][2 * min(whole, 2) + half].format(count=whole),
        halves=grammar["halves"][line.count != 1].format(count=line.count),
        text=line.text,
    )
