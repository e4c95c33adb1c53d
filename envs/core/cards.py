"""The numbers and names of cards and actions. A card's number is 12 * suit + rank - 1."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from ...support.checks import InputError, brief, whole
from ...support.compiled.jit import jit_inline
from ...support.compiled.ops import at_least, listed

SUITS = ("oros", "copas", "espadas", "bastos")
DOS, SIETE, SOTA, CABALLO, REY = 2, 7, 10, 11, 12
FIGURES = {SOTA: "Sota", CABALLO: "Caballo", REY: "Rey"}

CARDS = 48
NAME_SUIT = 48  # and the next three
DRAW, ULTIMA, SAY_DOS, SILENT, CALL_OUT = 52, 53, 54, 55, 56
ACTIONS = 57
_WORDS = {DRAW: "draw", ULTIMA: "última", SAY_DOS: "say dos", SILENT: "silent", CALL_OUT: "call out"}

# Sets of cards, as bits.
OROS = (1 << 12) - 1
ASES = sum(1 << 12 * suit for suit in range(4))
DOSES, SIETES, SOTAS, CABALLOS, REYES = (ASES << rank - 1 for rank in (DOS, SIETE, SOTA, CABALLO, REY))
DECK_48 = (1 << CARDS) - 1
DECK_40 = DECK_48 & ~(ASES << 7 | ASES << 8)
DECK_10 = (DOSES | SIETES | SOTAS | CABALLOS | REYES) & (OROS | OROS << 12)
DECK_8 = DECK_10 & ~CABALLOS
DECKS = {8: DECK_8, 10: DECK_10, 40: DECK_40, 48: DECK_48}
NAMINGS, SMALL_NAMINGS = 0b1111 << NAME_SUIT, 0b11 << NAME_SUIT


def suit_of(card: int) -> int:
    """The suit of a card's number: 0 for oros, 1 for copas, 2 for espadas, 3 for bastos."""
    return card // 12


def rank_of(card: int) -> int:
    """The rank of a card's number: 1 to 9, or 10 for a Sota, 11 for a Caballo and 12 for a Rey."""
    return card % 12 + 1


def action_name(action: int) -> str:
    """A card or any other action in words: "Rey de copas", "oros", "draw"."""
    action = whole("action", action, 0, ACTIONS - 1)
    if action < CARDS:
        return f"{FIGURES.get(rank_of(action), rank_of(action))} de {SUITS[suit_of(action)]}"
    return _WORDS.get(action) or SUITS[action - NAME_SUIT]


def _normalised(text: str) -> str:
    """A name's letters and digits. Digits that were apart stay apart, since "1 2 de oros" is no Rey."""
    plain = re.sub(r"\b(de|of|el|la|the)\b", "", unicodedata.normalize("NFKD", text.casefold()))
    return re.sub(r"(?<![0-9]) | (?![0-9])", "", re.sub(r"[^a-z0-9]+", " ", plain))


_RANK_WORDS = ("as", "dos", "tres", "cuatro", "cinco", "seis", "siete", "ocho", "nueve", "sota", "caballo", "rey")
_BY_NAME = {_normalised(action_name(action)): action for action in range(ACTIONS)} | {
    f"{rank}{suit}": card
    for card in range(CARDS)
    for rank in (rank_of(card), _RANK_WORDS[rank_of(card) - 1])
    for suit in (SUITS[suit_of(card)], SUITS[suit_of(card)][:-1], SUITS[suit_of(card)][0])
}

_CARD_NAME = re.compile(rf"(?:\d+|{'|'.join(_RANK_WORDS)})\s+(?:(?:de|of)\s+)?[^\W\d]+|[^\s,;]+", re.IGNORECASE)


def action_number(name: str) -> int:
    """The action that a name stands for: "Rey de copas", "rey copas" and "12c" are one card."""
    action = _BY_NAME.get(_normalised(name)) if isinstance(name, str) else None
    if action is None:
        raise InputError(f"{brief(name)} is no card or action. Write it like 'Rey de copas', '12c', 'oros' or 'draw'.")
    return action


def card_numbers(cards: str | Sequence[int | str]) -> list[int]:
    """Cards from a list of numbers or names, or from one string such as "2o 5c" or "Rey de copas, 2 de oros"."""
    if not isinstance(cards, Sequence | np.ndarray):
        raise InputError(f"{brief(cards)} is no list of cards. Write it like '2o 12c' or '2 de oros, Rey de copas'.")
    numbers = []
    for name in _CARD_NAME.findall(cards) if isinstance(cards, str) else cards:
        card = _BY_NAME.get(_normalised(name), CARDS) if isinstance(name, str) else whole("card", name, 0, CARDS - 1)
        if card >= CARDS:
            raise InputError(f"{brief(name)} is no card. Write it like 'Rey de copas' or '12c'.")
        numbers.append(card)
    return numbers


def cards_left(deck_size: int, named: Sequence[int]) -> list[int]:
    """A deck without some cards, each of which must be in it and be named once."""
    deck = listed(DECKS[deck_size])
    for place, card in enumerate(named):
        if card not in deck:
            raise InputError(f"The {action_name(card)} is not in a deck of {deck_size} cards. Use deck=48.")
        if card in named[:place]:
            raise InputError(f"The {action_name(card)} is named twice, and the deck has one.")
    return [card for card in deck if card not in named]


def checked_order(order: Sequence[int] | np.ndarray, deck: int) -> tuple[int, ...]:
    """An order in which to deal, which must hold each card of the set `deck` once."""
    wanted = listed(deck)
    if not isinstance(order, Sequence | np.ndarray) or len(order) != len(wanted):
        raise InputError(f"order={brief(order)} must list all {len(wanted)} cards of the deck.")
    cards = tuple(whole("a card of the order", card, 0, wanted[-1]) for card in order)
    if missing := set(wanted) - set(cards):
        raise InputError(f"order must hold each card of the deck once, and it lacks {action_name(min(missing))}.")
    return cards


@jit_inline
def cards_in(flags: np.ndarray) -> int:
    """The set of cards that a row of flags or counts holds."""
    return at_least(flags, 1, CARDS)


@jit_inline
def actions_in(mask: np.ndarray) -> int:
    """The set of actions that a mask allows."""
    return at_least(mask, 1, ACTIONS)
