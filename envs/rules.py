"""The options of a table, and who wins a match."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, Self

import numpy as np

from ..support.checks import InputError, brief, count, flag, one_of, suggest

MAX_PLAYERS = 8
DRAWS = ("two", "one", "until")
SMALL_DECKS = {8: 2, 10: 3}
"""The decks that are small enough to solve, each with the size of its hands."""
MAX_STEPS = 100_000


def smallest_deck(players: int, cards_dealt: int = 5) -> int:
    """40, or 48 if this many players need the 8s and 9s."""
    return 48 if players == MAX_PLAYERS or players * cards_dealt >= 40 else 40


def option(default: object, check: Callable[..., object], help: str) -> Any:
    """A field of `Rules`. `check(name, value)` returns the value as a plain Python one, or raises InputError."""
    return field(default=default, metadata={"check": check, "help": help})


def _deck(name: str, cards: int) -> int:
    if isinstance(cards, float) or cards not in (40, 48, *SMALL_DECKS):
        raise InputError(f"{name}={brief(cards)} is not a Spanish deck. Use 40 or 48, or a small deck of 8 or 10.")
    return int(cards)


# The table's record, the training settings, the flags and the browser's form are all derived from these fields.
# It is not a pydantic model, since importing pydantic would slow the start of every worker process.
@dataclass(frozen=True)
class Rules:
    """The size of the table and its house rules."""

    players: int = option(2, partial(count, low=2, high=MAX_PLAYERS), "Seats: 2 to 7, or 8 with 48 cards.")
    deck: int = option(40, _deck, "40 cards, or 48 with the plain 8s and 9s. 8 and 10 are small, solved games.")
    speech: bool = option(False, flag, 'Saying "Dos" and not saying "¡Última!" are punished.')
    dos_on_dos: bool = option(False, flag, "A Dos may also open a new debt on a Dos of another suit.")
    rey_can_finish: bool = option(False, flag, "A Rey as the last card wins.")
    max_steps: int = option(1000, partial(count, low=1, high=MAX_STEPS), "Actions after which a game is cut off.")
    cards_dealt: int = option(5, partial(count, low=2, high=10), "The cards that each seat is dealt, from 2 to 10.")
    draw: str = option("two", partial(one_of, known=DRAWS), "Draw up to two cards, one, or until one is playable.")
    may_draw: bool = option(False, flag, "A seat may draw even if it could play.")
    stacking: bool = option(True, flag, "A debt may be answered with a Dos.")

    def __post_init__(self) -> None:
        for rule in fields(self):
            object.__setattr__(self, rule.name, rule.metadata["check"](rule.name, getattr(self, rule.name)))
        if self.deck in SMALL_DECKS and (self.players > 2 or self.speech):
            asked = f"players={self.players}" if self.players > 2 else "speech"
            raise InputError(f"deck={self.deck} is a game for two players without speech. For {asked}, use 40 or 48.")
        if self.deck in SMALL_DECKS and self.cards_dealt != Rules.cards_dealt:
            raise InputError(f"deck={self.deck} deals {hand_size(self)} cards. For cards_dealt, use 40 or 48.")
        if (needed := hand_size(self) * self.players + 1) > self.deck:
            fewer = f"at most {min((self.deck - 1) // self.cards_dealt, 7)} players"
            raise InputError(
                f"players={self.players} needs {needed} cards with hands of {self.cards_dealt}, and this deck has "
                f"{self.deck}. Use {'deck=48, or ' * (needed <= 48)}{fewer}."
            )
        if self.players == MAX_PLAYERS and self.deck < 48:
            raise InputError("players=8 needs the deck of 48 cards. Use deck=48, or at most 7 players.")

    def __repr__(self) -> str:
        return f"Rules({', '.join(f'{name}={value!r}' for name, value in as_stored(self).items())})"

    @classmethod
    def from_options(cls, options: Mapping[str, Any], also: Sequence[str] = ()) -> Self:
        """Rules from keywords or a file. For a misspelt name, a field or one of `also` is suggested."""
        for name in (name for name in options if name not in cls.__dataclass_fields__):
            raise InputError(f"Unknown option {brief(name)}. {suggest(name, [*cls.__dataclass_fields__, *also])}")
        return cls(**options)


def checked_rules(rules: object) -> Rules:
    if not isinstance(rules, Rules):
        raise InputError(f"rules={brief(rules)} must be a Rules, such as Rules(players=3).")
    return rules


def hand_size(rules: Rules) -> int:
    return SMALL_DECKS.get(rules.deck, rules.cards_dealt)


RULE_NAMES = frozenset({"rules", *(rule.name for rule in fields(Rules))})
SWITCHES = tuple(rule.name for rule in fields(Rules) if rule.type is bool)
HOUSE_RULES = tuple(rule.name for rule in fields(Rules))[6:]
"""Those that the observation does not show, and that files from before version 1.3 do not name."""


def house_rules(rules: Rules) -> dict[str, Any]:
    """Those of HOUSE_RULES that are not at their defaults."""
    return {name: getattr(rules, name) for name in HOUSE_RULES if getattr(rules, name) != getattr(Rules, name)}


def as_stored(rules: Rules) -> dict[str, Any]:
    """The fields as a file names them, so that one of the standard rules reads as it always has."""
    return {name: value for name, value in vars(rules).items() if name not in HOUSE_RULES} | house_rules(rules)


def match_winners(wins: np.ndarray, half_glasses: np.ndarray) -> np.ndarray:
    """Flags along the last axis for the seats that take a match: most wins, then fewest glasses, else shared."""
    wins, half_glasses = np.asarray(wins), np.asarray(half_glasses)
    drunk = np.where(wins == wins.max(-1, keepdims=True), half_glasses, np.inf)
    return drunk == drunk.min(-1, keepdims=True)
