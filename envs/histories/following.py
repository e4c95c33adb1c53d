"""Following a game on the engine from what was seen of it, with placeholders for the hidden cards.

The placeholders need not be a possible deal. They let the engine write the log, and guessing.py then finds a deal.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...support.checks import InputError
from ...support.compiled.jit import jit_entry
from ...support.compiled.ops import listed
from ..core import engine
from ..core.cards import CARDS, DRAW, SUITS, action_name
from ..core.log import FITS, GETS, HIDDEN, KIND, RESHUFFLE, SEAT, VALUE
from ..core.position import Position, to_act
from ..moves import Move, RecordEntry, events_from
from ..render.words import ASKED
from ..rules import SMALL_DECKS


class Follower:
    """Plays moves as `seat` saw them, swapping hidden cards to make them possible. It refuses illegal ones."""

    def __init__(self, position: Position, seat: int) -> None:
        self.position = position
        self.seat = seat

    def follow(self, entry: RecordEntry, mine: list[int], fits: bool = False, count: int | None = None) -> np.ndarray:
        """Carry an entry out, and return what it logged.

        The cards that the seat gets are taken off the front of `mine`. `fits` and `count` describe another seat's draw.
        """
        position = self.position
        first = []
        if isinstance(entry, Move) and position.legal:
            self._allow(entry)
            if entry.action == DRAW and not position["debt"]:
                until = position.rules.draw == "until"
                first = mine[: None if until else 1] if entry.seat == self.seat else self._placeholders(fits, count)
                if first and first[0] not in self._drawable(0):
                    raise InputError(f"The {action_name(first[0])} cannot be in the stock.")
                self._move_to_stock(first)

        tried = events_from(position.copy(with_past=False), entry, first)  # to learn who draws, and from which stock
        draws = np.flatnonzero(tried[:, KIND] == GETS)
        own = tried[draws, SEAT].tolist().count(self.seat)
        if own > len(mine):
            verb = "draw" if isinstance(entry, Move) and entry == (self.seat, DRAW) else "get"
            example = f"I {verb} {_example_cards(own)}"
            raise InputError(f"You get {own} card{'s' * (own > 1)} here. Name each, as in {example!r}.")
        wanted = mine[:own]
        given = [mine.pop(0) if seat == self.seat else HIDDEN for seat in tried[draws, SEAT]]
        given[: len(first)] = first
        early = int(np.count_nonzero(np.cumsum(tried[:, KIND] == RESHUFFLE)[draws] == 0))
        self._move_to_stock(given[:early])
        for place, card in enumerate(given):
            source = position.stock if place < early else [*position.discards, position["top"]]
            if card == HIDDEN and wanted:  # another seat must not get a card that this one is about to
                given[place] = next((other for other in source if other not in given), HIDDEN)

        logged = events_from(position, entry, given)
        got = logged[(logged[:, KIND] == GETS) & (logged[:, SEAT] == self.seat), VALUE].tolist()
        for card in Counter(wanted) - Counter(got):
            raise InputError(f"The {action_name(card)} cannot be in the stock.")
        if isinstance(entry, Move) and entry.seat != self.seat and fits != (FITS in logged[:, KIND]):
            raise InputError(f"Seat {entry.seat} {'cannot' if fits else 'can only'} draw a card that fits here.")
        return logged

    def _allow(self, move: Move) -> None:
        """Give another seat the card that it plays, and refuse a move that no hand would allow."""
        position = self.position
        seat, action = move
        if seat != position.seat:
            raise InputError(f"Seat {position.seat} is to act, not seat {seat}{self._what_is_missing()}.")
        name = action_name(action)
        asked = position.question or ""
        plays_or_draws = asked in ("turn", "after_rey")
        held = position.hand(seat)
        if action < CARDS and action not in (held if seat == self.seat else self._hidden()):
            why = "not in your hand" if seat == self.seat else "in your hand, on the pile or not in the deck"
            raise InputError(f"The {name} cannot be played: it is {why}.")
        if seat != self.seat:
            if action < CARDS and asked == "drawn_card" and _playable(position.tables) >> action & 1:
                self._exchange(action, position["drawn"])
            elif action < CARDS and action not in held:
                self._exchange(action, next((card for card in held if card != position["drawn"]), held[0]))
            position.legal = to_act(position.tables)[0] | (action == DRAW and plays_or_draws) << DRAW
        legal = listed(position.legal)
        if action in legal:
            return
        if asked == "suit" and CARDS <= action < DRAW:
            raise InputError(f"A deck of {position.rules.deck} cards has no {name}. Name oros or copas.")
        if not plays_or_draws and not (asked == "drawn_card" and action < CARDS and seat != self.seat):
            raise InputError(f"Here seat {seat} {ASKED[asked].format(turn=position['turn'])}.")
        if action == DRAW:
            raise InputError(f"You may not draw while you can play the {action_name(legal[0])}.")
        if action >= CARDS:
            raise InputError(f"Here seat {seat} plays a card or draws, so {name!r} cannot come next.")
        if position["debt"]:
            raise InputError(f"The {name} cannot be played on a debt of {position['debt']}.")
        top = action_name(position["top"])
        raise InputError(f"The {name} cannot be played on the {top}, with {SUITS[position['suit']]} to follow.")

    def _what_is_missing(self) -> str:
        position = self.position
        who = "me" if position.seat == self.seat else position.seat
        if position.question == "turn" and position["debt"]:
            example = f"I draw {_example_cards(position['debt'])}" if who == "me" else f"{who}: draws"
            stack = ", or play a Dos" * position.rules.stacking
            return f": it must take the debt of {position['debt']}{stack}. Add a line like '{example}'"
        if position.question == "turn":
            return ""
        advice = f" for its Sota. Add a line like '{who}: copas'" * (position.question == "suit")
        return f": it {ASKED[str(position.question)].format(turn=position['turn'])}{advice}"

    def _placeholders(self, fits: bool, count: int | None) -> list[int]:
        """Cards for another seat to draw, up to the one that decides whether it plays."""
        playable, until = _playable(self.position.tables), self.position.rules.draw == "until"
        if until and count is None:
            raise InputError("With 'draw: until', say how many cards the seat draws, as in 'draws 3'.")
        drawn: list[int] = []
        for place in range((last := min(count or 0, CARDS) - 1 if until else 0) + 1):
            suitable = (card for card in self._drawable(place) if playable >> card & 1 == (fits and place == last))
            drawn += [card for card in suitable if card not in drawn][:1]
        return drawn

    def _drawable(self, place: int) -> list[int]:
        """What the card drawn after `place` others might be."""
        if place < self.position["stock_size"]:
            return self._hidden()
        return [] if self.position.rules.deck in SMALL_DECKS else self.position.discards

    def _hidden(self) -> list[int]:
        position = self.position
        own = position.tables["hands"][0, self.seat]
        return listed(position["deck"] & ~(own | position["discards"] | 1 << position["top"]))

    def _move_to_stock(self, cards: Sequence[int]) -> None:
        for card in cards:
            spare = [other for other in self.position.stock if other not in cards]
            if spare and card in self._hidden() and card not in self.position.stock:
                self._exchange(card, spare[0])

    def _exchange(self, one: int, other: int) -> None:
        position = self.position
        swapped = {one: other, other: one}
        (table,) = position.tables
        for seat in range(position.rules.players):
            table["hands"][seat] = sum(1 << swapped.get(card, card) for card in position.hand(seat))
        table["stock"][: position["stock_size"]] = [swapped.get(card, card) for card in position.stock]
        table["drawn"] = swapped.get(position["drawn"], position["drawn"])


def _example_cards(count: int) -> str:
    return " ".join(["3c", "1b", "5o", "7e", "..."][:count])


@jit_entry
def _playable(tables: np.ndarray) -> int:
    return engine.playable(tables[0])
