"""One table, in plain terms."""

import copy
import operator
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..support.bits import listed, size
from ..support.checks import InputError, brief, whole
from ..support.jit import jit_entry
from ..support.rows import add_at
from ..support.seeds import seed_or_fresh
from .core import engine
from .core.cards import ACTIONS, action_name, rank_of
from .core.chance import seed_stream
from .core.observation import LAYOUT, OBSERVATION_SIZE, observe
from .core.sampler import SLOTS, deal_slots, find_slots
from .core.state import NOBODY, QUESTIONS, empty_tables
from .rules import MAX_PLAYERS, Rules


class Move(NamedTuple):
    """A seat took an action."""

    seat: int
    action: int


class Slip(NamedTuple):
    """A seat said "Dos" out of turn, and paid for it."""

    seat: int


class Share(NamedTuple):
    """The winner chose who drinks the winning card's half-glasses."""

    counts: tuple[int, ...]


Event = Move | Slip | Share


class Game:
    """One game, from the deal to its end. Every action is presented, forced ones too.

    `order` is the whole deck, first card dealt first. Without it the seed shuffles; with it, the seed still governs
    reshuffles.
    """

    def __init__(
        self, rules: Rules | None = None, seed: int | None = None, order: Sequence[int] | None = None, mano: int = 0
    ) -> None:
        self.rules = Rules() if rules is None else rules
        self._tables = empty_tables([self.rules], 1)
        self.seed = seed_or_fresh(seed)
        self.order = None if order is None else self._checked_order(order)
        self.mano = self._checked_seat(mano, "mano")
        self._events: list[Event] = []
        self._resampled = False
        self._legal, self._seat = _start(self._tables, self.seed, np.array(self.order or (), np.uint8), self.mano)

    @property
    def seat(self) -> int:
        """The seat to act."""
        return self._seat

    @property
    def turn(self) -> int:
        """Whose turn it is. This is `seat`, except while others may point out an offence."""
        return self._field("turn")

    @property
    def question(self) -> str | None:
        """What the seat to act is asked, or None once the game is over."""
        return None if self.over else QUESTIONS[self._field("question")]

    @property
    def top(self) -> int:
        return self._field("top")

    @property
    def suit(self) -> int:
        return self._field("suit")

    @property
    def direction(self) -> int:
        return self._field("direction")

    @property
    def debt(self) -> int:
        return self._field("debt")

    @property
    def stock_size(self) -> int:
        return self._field("stock_size")

    @property
    def over(self) -> bool:
        return not self._legal

    @property
    def winner(self) -> int | None:
        """None while the game goes on, and when it was cut off."""
        winner = self._field("winner")
        return None if winner == NOBODY else winner

    @property
    def half_glasses(self) -> list[int]:
        return self._tables["half_glasses"][0, : self.rules.players].tolist()

    @property
    def missed_turns(self) -> list[int]:
        """The turns that each seat still owes."""
        return self._tables["missed"][0, : self.rules.players].tolist()

    @property
    def discards(self) -> list[int]:
        """The cards under the top, oldest first."""
        return self._tables["pile"][0, : self._field("discards").bit_count()].tolist()

    @property
    def history(self) -> list[Event]:
        """Every action, slip and chosen share, in order."""
        return list(self._events)

    def hand(self, seat: int) -> list[int]:
        return listed(self._tables["hands"][0, self._checked_seat(seat)])

    def legal_actions(self) -> list[int]:
        return listed(self._legal)

    def observe(self, seat: int) -> dict[str, np.ndarray]:
        """What a seat knows, and its legal actions. The mask is empty unless it is to act."""
        observation, mask = np.zeros(OBSERVATION_SIZE, np.uint8), np.zeros(ACTIONS, np.int8)
        _observe(self._tables, self._checked_seat(seat), observation, mask)
        return {"observation": observation, "action_mask": mask}

    def step(self, action: int) -> None:
        """Take an action for the seat to act. An illegal one raises, and changes nothing."""
        if not is_legal(action, self._legal):
            self._require_going()
            raise InputError(refusal(action, self._legal))
        move = Move(self._seat, int(action))
        self._legal, self._seat = _step(self._tables, move.action)
        self._events.append(move)

    def penalise_slip(self, seat: int) -> None:
        """A seat said "Dos" out of turn, and it was pointed out: two cards, a glass and a turn."""
        seat = self._checked_seat(seat)
        self._require_going()
        self._legal, self._seat = _slip(self._tables, seat)
        self._events.append(Slip(seat))

    def share_glasses(self, counts: Sequence[int]) -> None:
        """Replace the usual share of the winning card's half-glasses with the winner's choice, a count a seat."""
        if self.winner is None:
            raise InputError("Only a winner shares out glasses, and this game has none.")
        if isinstance(self._events[-1], Share):
            raise InputError("The glasses of this game have been shared already.")
        most = rank_of(self.top)
        if not isinstance(counts, Sequence | np.ndarray) or len(counts) != self.rules.players:
            raise InputError(f"counts={brief(counts)} must hold one number for each of {self.rules.players} seats.")
        chosen = tuple(whole("a share", count, 0, most) for count in counts)
        if chosen[self.winner] or sum(chosen) > most:
            raise InputError(f"counts={list(chosen)}: the winner takes none, and shares {most} half-glasses at most.")
        _share(self._tables, np.array(chosen, np.int64))
        self._events.append(Share(chosen))

    def copy(self) -> Self:
        """A game that goes on as this one would, reshuffles included."""
        twin = copy.copy(self)
        twin._tables, twin._events = self._tables.copy(), list(self._events)
        return twin

    def resample(self, seat: int, seed: int | None = None) -> Self:
        """A copy in which the other hands and the stock are dealt afresh, so that this seat cannot tell."""
        twin = self.copy()
        twin.seed, twin.order, twin._resampled = seed_or_fresh(seed), None, True
        twin._legal = _resample(twin._tables, self._checked_seat(seat), twin.seed, np.zeros(1, SLOTS))
        return twin

    def _field(self, name: str) -> int:
        return self._tables[name].item()

    def _require_going(self) -> None:
        if self.over:
            raise InputError("The game is over. Start a new one.")

    def _checked_seat(self, seat: int, name: str = "seat") -> int:
        if type(seat) is int and 0 <= seat < self.rules.players:
            return seat
        return whole(name, seat, 0, self.rules.players - 1)

    def _checked_order(self, order: Sequence[int]) -> tuple[int, ...]:
        deck = listed(self._field("deck"))
        if not isinstance(order, Sequence | np.ndarray) or len(order) != len(deck):
            raise InputError(f"order={brief(order)} must list all {len(deck)} cards of the deck.")
        cards = tuple(whole("a card of the order", card, 0, deck[-1]) for card in order)
        if missing := set(deck) - set(cards):
            raise InputError(f"order must hold each card of the deck once, and it lacks {action_name(min(missing))}.")
        return cards


def is_legal(action: int, legal: int) -> bool:
    """Whether something that a user passed is a whole number in a set of actions."""
    try:
        number = operator.index(action)
    except TypeError:
        return False
    return 0 <= number < ACTIONS and bool(legal >> number & 1) and not isinstance(action, bool)


def refusal(action: int, legal: int) -> str:
    """Why an action is refused, and what would do."""
    name = f" ({action_name(int(action))})" if is_legal(action, -1) else ""
    choices = ", ".join(f"{each} ({action_name(each)})" for each in listed(legal))
    return f"Action {brief(action)}{name} is not legal here. The legal actions are: {choices}."


@jit_entry
def _start(tables: np.ndarray, seed: int, order: np.ndarray, mano: int) -> tuple[int, int]:
    table = tables[0]
    seed_stream(table, seed)
    engine.shuffle_into_stock(table, table.deck)
    for place in range(len(order)):
        table.stock[len(order) - 1 - place] = order[place]
    engine.deal(table, mano)
    return engine.legal(table), table.seat


@jit_entry
def _step(tables: np.ndarray, action: int) -> tuple[int, int]:
    engine.step(tables[0], action)
    return engine.legal(tables[0]), tables[0].seat


@jit_entry
def _slip(tables: np.ndarray, seat: int) -> tuple[int, int]:
    engine.penalise_slip(tables[0], seat)
    return engine.legal(tables[0]), tables[0].seat


@jit_entry
def _share(tables: np.ndarray, counts: np.ndarray) -> None:
    engine.share_as_chosen(tables[0], counts)


@jit_entry
def _observe(tables: np.ndarray, seat: int, observation: np.ndarray, mask: np.ndarray) -> None:
    observe(tables[0], seat, observation.view(LAYOUT)[0])
    if seat == tables[0].seat:
        add_at(mask, engine.legal(tables[0]), 1, ACTIONS)


@jit_entry
def _resample(tables: np.ndarray, observer: int, seed: int, slots: np.ndarray) -> int:
    table, hand_sizes = tables[0], np.zeros(MAX_PLAYERS, np.uint8)
    for seat in range(table.players):
        hand_sizes[seat] = size(table.hands[seat])
    seed_stream(table, seed)
    if not (find_slots(table, observer, hand_sizes, slots[0]) and deal_slots(table, slots[0])):
        raise RuntimeError("No deal fits the deductions, so one of them is false. Please report this game.")
    return engine.legal(table)
