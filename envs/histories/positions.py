"""A moment set up by hand, as the opening of a log."""

from collections.abc import Sequence

import numpy as np

from ...support.checks import InputError, brief, flag, one_of, whole
from ...support.compiled.ops import listed
from ..core import log as kinds
from ..core.cards import DECKS, NAME_SUIT, SOTA, SUITS, action_name, card_numbers, rank_of
from ..core.engine import MAX_DEBT
from ..core.position import Position
from ..rules import SMALL_DECKS, Rules

Cards = str | Sequence[int | str]


def set_up(
    rules: Rules,
    hands: Sequence[Cards],
    top: int | str,
    stock: Cards = (),
    discards: Cards = (),
    debt: int = 0,
    suit: int | str | None = None,
    direction: int = 1,
    seat: int = 0,
    set_aside: bool = False,
    seed: int = 0,
) -> Position:
    """See `Game.position`, whose arguments these are."""
    seat = whole("seat", seat, 0, rules.players - 1)
    held = [card_numbers(hand) for hand in hands]
    upper = card_numbers(stock)
    pile = card_numbers(discards)
    (shown,) = card_numbers([top])
    rest = cards_left(rules, [shown, *upper, *pile, *(card for hand in held for card in hand)])
    if not all(held):
        raise InputError(f"The hand of seat {held.index([])} is empty. Give every seat a card at least.")
    if whole("debt", debt, 0, MAX_DEBT) % 2:
        raise InputError(f"debt={debt} must be 0, 2, 4, 6 or 8: each Dos adds two.")
    if not whole("direction", direction, -1, 1):
        raise InputError("direction=0 must be 1 or -1.")

    opening = [(kinds.DEALT, holder, card) for holder, hand in enumerate(held) for card in hand]
    opening += [(kinds.SET_ASIDE, seat, card) for card in rest if flag("set_aside", set_aside)]
    opening += [(kinds.DISCARDED, seat, card) for card in pile]
    if suit is not None:
        named = SUITS.index(one_of("suit", suit.lower(), SUITS)) if isinstance(suit, str) else whole("suit", suit, 0, 3)
        if named > 1 and rules.deck in SMALL_DECKS:
            raise InputError(f"suit={brief(suit)} is not in a deck of {rules.deck} cards. Name oros or copas.")
        if named != shown // 12:
            if rank_of(shown) != SOTA:
                raise InputError(f"suit={brief(suit)} is not that of the {action_name(shown)}. Only a Sota names one.")
            opening.append((kinds.SUIT, seat, NAME_SUIT + named))
    opening += [(kinds.REVERSES, seat, 0)] * (direction < 0) + [(kinds.OWES, seat, debt)] * (debt > 0)
    events = np.array([*opening, (kinds.START, seat, shown)], np.uint8)

    (stream,) = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    position = Position.replayed(rules, events, events[:, kinds.VALUE], stream)
    stacked = [card for card in position.stock if card not in upper] + upper[::-1]
    position.tables["stock"][0, : len(stacked)] = stacked
    return position


def cards_left(rules: Rules, named: Sequence[int]) -> list[int]:
    """The deck without some cards, each of which must be in it and be named once."""
    deck = listed(DECKS[rules.deck])
    for place, card in enumerate(named):
        if card not in deck:
            raise InputError(f"The {action_name(card)} is not in a deck of {rules.deck} cards. Use deck=48.")
        if card in named[:place]:
            raise InputError(f"The {action_name(card)} is named twice, and the deck has one.")
    return [card for card in deck if card not in named]
