"""Following a game on the engine from what was seen of it, with stand-ins for the hidden cards."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...support.bits import listed
from ...support.checks import InputError
from ...support.jit import jit_entry
from ..core import engine
from ..core.cards import CARDS, DRAW, SUITS, action_name
from ..core.log import FITS, GETS, HIDDEN, KIND, RESHUFFLE, SEAT, VALUE
from ..core.replay import seen_part
from ..game import Game, Move, RecordEntry
from ..records import apply
from ..rules import SMALL_DECKS

_ASKED = {
    "suit": "must name a suit",
    "drawn_card": "must play the card just drawn",
    "dos": "says dos or is silent",
    "ultima": "says última or is silent",
    "call_out_dos": "calls out or is silent",
    "call_out_ultima": "calls out or is silent",
}


class Follower:
    """Exchanges the hidden cards of `game` as needed, so that all that `seat` can see comes out as it is told.

    It refuses what is plainly against the rules. Whether any one deal explains it all is for `guess` to say.
    """

    def __init__(self, game: Game, seat: int | None) -> None:
        self.game, self.seat, self._table = game, seat, game._tables[0]

    def seen(self) -> np.ndarray:
        """The seat's log so far."""
        return seen_part(self.game._whole_log(), -1 if self.seat is None else self.seat)

    def follow(self, event: RecordEntry, mine: list[int], fits: bool = False) -> np.ndarray:
        """Carry an event out, and return what it logged.

        The cards that the seat gets are taken off the front of `mine`. `fits` is about another seat's forced draw.
        """
        game, first = self.game, []
        if isinstance(event, Move) and event.seat == game.seat and not game.over:
            self._allow(event)
            if event.action == DRAW and not game.debt:
                first = mine[:1] if event.seat == self.seat else self._first_drawn(fits)
                if first and first[0] not in self._next_cards():
                    raise InputError(f"The {action_name(first[0])} cannot be in the stock.")
                self._stock_up(first)

        logged = self._carry_out(event, first, undo=True)  # to learn who draws, and from which stock
        draws = np.flatnonzero(logged[:, KIND] == GETS)
        own = logged[draws, SEAT].tolist().count(self.seat)
        if own > len(mine):
            raise InputError(f"You get {own} card{'s' * (own > 1)} here. Name each, as in 'I get 3c 5o'.")
        wanted = mine[:own]
        given = [mine.pop(0) if seat == self.seat else HIDDEN for seat in logged[draws, SEAT]]
        given[: len(first)] = first
        early = int(np.count_nonzero(np.cumsum(logged[:, KIND] == RESHUFFLE)[draws] == 0))
        self._stock_up(given[:early])
        for place, card in enumerate(given):
            source = self._stock() if place < early else [*game.discards, game.top]
            if card == HIDDEN and wanted:  # another seat must not get a card that this one is about to
                given[place] = next((each for each in source if each not in given), HIDDEN)

        logged = self._carry_out(event, given)
        got = logged[(logged[:, KIND] == GETS) & (logged[:, SEAT] == self.seat), VALUE].tolist()
        for card in Counter(wanted) - Counter(got):
            raise InputError(f"The {action_name(card)} cannot be in the stock.")
        if isinstance(event, Move) and event.seat != self.seat and fits != (FITS in logged[:, KIND]):
            raise InputError(f"Seat {event.seat} {'cannot' if fits else 'can only'} draw a card that fits here.")
        return logged

    def _allow(self, move: Move) -> None:
        """Give another seat the card that it plays, and refuse a move that no hand would allow."""
        game, table, (seat, action) = self.game, self._table, move
        name, asked, held = action_name(action), game.question or "", game.hand(seat)
        if action < CARDS and action not in (held if seat == self.seat else self._hidden()):
            why = (
                "it is not in your hand" if seat == self.seat else "it is in your hand, on the pile or not in the deck"
            )
            raise InputError(f"The {name} cannot be played: {why}.")
        if seat != self.seat:
            if action < CARDS and asked == "drawn_card" and action in self._playable():
                self._exchange(action, int(table["drawn"]))
            elif action < CARDS and action not in held:
                self._exchange(action, next((card for card in held if card != table["drawn"]), held[0]))
            game._legal = _legal(game._tables) | (action == DRAW and asked not in _ASKED) << DRAW
        if action in game.legal_actions():
            return
        if asked == "suit" and CARDS <= action < DRAW:
            raise InputError(f"A deck of {game.rules.deck} cards has no {name}. Name oros or copas.")
        if asked in _ASKED and not (asked == "drawn_card" and action < CARDS and seat != self.seat):
            raise InputError(f"Here seat {seat} {_ASKED[asked]}.")
        if action == DRAW:
            raise InputError(f"You may not draw while you can play the {action_name(game.legal_actions()[0])}.")
        if action >= CARDS:
            raise InputError(f"Here seat {seat} plays a card or draws, so {name!r} cannot come next.")
        on = (
            f"a debt of {game.debt}" if game.debt else f"the {action_name(game.top)}, with {SUITS[game.suit]} to follow"
        )
        raise InputError(f"The {name} cannot be played on {on}.")

    def _carry_out(self, event: RecordEntry, given: Sequence[int], undo: bool = False) -> np.ndarray:
        game, before, table = self.game, dict(vars(self.game)), self.game._tables.tobytes()
        game._given = np.array(given, np.uint8)
        apply(game, event)
        logged = game._log[before["_logged"] : game._logged].copy()
        if undo:
            game._events.pop()
            game._tables.view(np.uint8)[:] = np.frombuffer(table, np.uint8)
            vars(game).update(before, _log=game._log)
        return logged

    def _first_drawn(self, fits: bool) -> list[int]:
        playable = self._playable()
        return [card for card in self._next_cards() if (card in playable) == fits][:1]

    def _next_cards(self) -> list[int]:
        """What the next card drawn might be."""
        if self.game.stock_size:
            return self._hidden()
        return [] if self.game.rules.deck in SMALL_DECKS else self.game.discards

    def _hidden(self) -> list[int]:
        table = self._table
        own = 0 if self.seat is None else table["hands"][self.seat]
        return listed(table["deck"] & ~(own | table["discards"] | 1 << table["top"]))

    def _playable(self) -> list[int]:
        return listed(_playable(self.game._tables))

    def _stock(self) -> list[int]:
        return self._table["stock"][: self.game.stock_size].tolist()

    def _stock_up(self, cards: Sequence[int]) -> None:
        """Move some hidden cards into the stock."""
        for card in cards:
            spare = [each for each in self._stock() if each not in cards]
            if spare and card in self._hidden() and card not in self._stock():
                self._exchange(card, spare[0])

    def _exchange(self, one: int, other: int) -> None:
        table, swapped = self._table, {one: other, other: one}
        for seat in range(self.game.rules.players):
            table["hands"][seat] = sum(1 << swapped.get(card, card) for card in self.game.hand(seat))
        table["stock"][: self.game.stock_size] = [swapped.get(card, card) for card in self._stock()]
        table["drawn"] = swapped.get(int(table["drawn"]), table["drawn"])


@jit_entry
def _legal(tables: np.ndarray) -> int:
    return engine.legal(tables[0])


@jit_entry
def _playable(tables: np.ndarray) -> int:
    return engine.playable(tables[0])
