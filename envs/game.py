"""One table, in plain terms."""

import operator
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..support.bits import listed, size
from ..support.checks import InputError, brief, whole
from ..support.jit import jit_entry
from ..support.rows import add_at
from ..support.seeds import seed_or_fresh
from .core import engine
from .core import log as kinds
from .core.cards import ACTIONS, action_name, rank_of
from .core.chance import seed_stream
from .core.guessing import ends_of, guess
from .core.log import OPENING_ROOM, STEP_ROOM, WRITTEN, Log
from .core.observation import LAYOUT, OBSERVATION_SIZE, observe
from .core.replay import note_opening, replay, seen_part
from .core.sampler import SLOTS, deal_slots, find_slots
from .core.state import NOBODY, QUESTIONS, current_layout, tables_from_bytes, undealt
from .histories.positions import Cards, set_table
from .history import History
from .moves import MOVES, Move, RecordEntry, Share, Slip, moves_in  # old pickles look for the classes here
from .rules import MAX_PLAYERS, SMALL_DECKS, Rules, smallest_deck

_NO_CARDS = np.zeros(0, np.uint8)
_FIRST_ROOM = OPENING_ROOM + 8 * STEP_ROOM  # enough for most games


class Game:
    """One game, from the deal to its end. Every action is presented, forced ones too.

    Args:
        rules: By default, `Rules()`.
        seed: Governs the shuffle and any reshuffles. None takes a fresh one.
        order: The whole deck, first card dealt first, in place of the first shuffle.
        mano: The seat that starts.
    """

    _given = _NO_CARDS  # the cards that the next draws must give, while a past is gone through again

    def __init__(
        self, rules: Rules | None = None, seed: int | None = None, order: Sequence[int] | None = None, mano: int = 0
    ) -> None:
        self.rules = Rules() if rules is None else rules
        self._tables = undealt(self.rules)
        self.seed = seed_or_fresh(seed)
        self.order = None if order is None else self._checked_order(order)
        self.mano = self._checked_seat(mano, "mano")
        self._events: list[RecordEntry] = []
        self._resampled = False  # whether the game does not follow from its seed, order and mano
        self._log, self._room = np.empty((_FIRST_ROOM, 3), np.uint8), STEP_ROOM
        stacked = _NO_CARDS if self.order is None else np.array(self.order, np.uint8)
        self._legal, self._seat, self._logged = _start(self._tables, self._log, self.seed, stacked, self.mano)

    @classmethod
    def position(
        cls,
        hands: Sequence[Cards],
        top: int | str,
        stock: Cards = (),
        discards: Cards = (),
        *,
        debt: int = 0,
        suit: int | str | None = None,
        direction: int = 1,
        seat: int = 0,
        set_aside: bool = False,
        seed: int = 0,
        **options: Any,
    ) -> Self:
        """A moment set up by hand. Each seat's history begins here, as if these hands had just been dealt.

        Cards are numbers or names: "2o 5c", "Rey de copas, 2 de oros" or [1, 16].

        Args:
            hands: each seat's cards.
            top: the top card. It has no effect.
            stock: the next cards to be drawn, first card first. The cards that are not named lie under them.
            discards: the cards under the top, oldest first.
            debt: the cards that `seat` owes.
            suit: the suit that a Sota on top has named.
            direction: 1 or -1.
            seat: whose turn it is.
            set_aside: leave the cards that are not named out of the game, unseen, so that the stock can run dry.
            seed: shuffles the cards that are not named, and governs reshuffles.
            options: any field of `Rules`.
        """
        if (
            isinstance(hands, str)
            or not isinstance(hands, Sequence)
            or options.get("players", len(hands)) != len(hands)
        ):
            raise InputError(f"hands={brief(hands)} must list one hand for each seat, such as ['2o 5c', '10b'].")
        rules, seed = (
            Rules.from_options({"deck": smallest_deck(len(hands))} | options | {"players": len(hands)}),
            seed_or_fresh(seed),
        )
        table = set_table(rules, hands, top, stock, discards, debt, suit, direction, seat, set_aside, seed)
        return cls._from_log(rules, seed, *table)

    @classmethod
    def _from_log(cls, rules: Rules, seed: int, tables: np.ndarray, log: np.ndarray) -> Self:
        """The game at a table that a whole log has led to."""
        game = cls.__new__(cls)
        game.rules, game.seed, game.order, game._resampled = rules, seed, None, True
        game._tables, game._log, game._logged = tables, log, len(log)
        game._legal, game._seat = _to_act(tables)
        game.mano, game._events = moves_in(log)
        game._make_room_for_missed_turns()
        return game

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_log": self._log[: self._logged]}  # the rest is unwritten memory

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _tables=current_layout(state["_tables"]))
        if "_log" not in state:  # pickled by the first release, which kept none
            from .histories.old_pickles import restore_log

            restore_log(self)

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
        """The top card's number."""
        return self._field("top")

    @property
    def suit(self) -> int:
        """The active suit, from 0 to 3."""
        return self._field("suit")

    @property
    def direction(self) -> int:
        """1 while seats follow in rising order, and -1 when a Siete has turned that round."""
        return self._field("direction")

    @property
    def debt(self) -> int:
        """The cards that the seat to act must draw unless it stacks a Dos."""
        return self._field("debt")

    @property
    def stock_size(self) -> int:
        """The cards left in the draw pile."""
        return self._field("stock_size")

    @property
    def over(self) -> bool:
        """Whether the game has been won or cut off."""
        return not self._legal

    @property
    def winner(self) -> int | None:
        """None while the game goes on, and when it was cut off."""
        winner = self._field("winner")
        return None if winner == NOBODY else winner

    @property
    def half_glasses(self) -> list[int]:
        """What each seat has drunk so far."""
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
    def history(self) -> list[RecordEntry]:
        """Every action, slip and chosen share, in order."""
        return list(self._events)

    def seen_by(self, seat: int) -> History:
        """All that a seat has witnessed so far, and nothing else."""
        seat = self._checked_seat(seat)
        return History(self.rules, seat, _log=seen_part(self._whole_log(), seat).tobytes())

    def hand(self, seat: int) -> list[int]:
        """The numbers of a seat's cards, in rising order."""
        return listed(self._tables["hands"][0, self._checked_seat(seat)])

    def legal_actions(self) -> list[int]:
        """The actions open to the seat to act, in rising order. There are none once the game is over."""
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
        move: Move = MOVES[self._seat][action]
        self._legal, self._seat, self._logged = _step(
            self._tables, self._log_with_room(), self._logged, self._given, move.action
        )
        self._events.append(move)

    def penalise_slip(self, seat: int) -> None:
        """A seat said "Dos" out of turn, and it was pointed out: two cards, a glass and a turn."""
        seat = self._checked_seat(seat)
        self._require_going()
        if self.rules.deck in SMALL_DECKS:
            raise InputError(f"deck={self.rules.deck} is a game without speech, so nobody slips. Use 40 or 48 cards.")
        self._room += 1  # the turn that it owes may be missed in any later step
        self._legal, self._seat, self._logged = _slip(
            self._tables, self._log_with_room(), self._logged, self._given, seat
        )
        self._events.append(Slip(seat))

    def share_glasses(self, counts: Sequence[int]) -> None:
        """Share out the winning card's half-glasses as the winner chooses: `counts` has a number for each seat."""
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
        self._logged = _share(self._tables, self._log_with_room(), self._logged, np.array(chosen, np.int64))
        self._events.append(Share(chosen))

    def copy(self) -> Self:
        """A game that goes on as this one would, reshuffles included."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._tables, twin._events = tables_from_bytes(self._tables.tobytes()), list(self._events)
        twin._log = self._log.copy()
        return twin

    def resample(self, seat: int, seed: int | None = None) -> Self:
        """A copy in which the other hands and the stock are dealt afresh, so that this seat cannot tell.

        This seat keeps its history. The others get a past that leads to their new hands. `seed` picks the deal.
        """
        seat, twin = self._checked_seat(seat), self.copy()
        twin.seed, twin.order, twin._resampled = seed_or_fresh(seed), None, True
        dealt, twin._legal = _resample(twin._tables, seat, twin.seed, np.zeros(1, SLOTS))
        if not self._has_log or (dealt and twin._find_past(seen_part(self._whole_log(), seat))):
            return twin
        # The deductions know nothing of cards set aside, nor of a drawn card that the cut-off left unplayed.
        imagined = self.seen_by(seat).imagine(twin.seed)
        imagined._tables["rewarded"] = self._tables["rewarded"]
        vars(twin).update(vars(imagined))
        return twin

    def _repr_png_(self) -> bytes:
        """What a notebook shows: the table as the seat to act sees it."""
        from .render.picture import png
        from .render.scene import Scene

        return png(Scene.of_game(self, self.seat))

    def _find_past(self, seen: np.ndarray) -> bool:
        """Make the log one that fits what was seen, and leaves the cards where they are, if there is one."""
        tables = undealt(self.rules)
        cards = guess(tables, seen, np.array([self.seed]), ends_of(self._tables))
        if cards is not None:
            self._log, self._logged = np.empty_like(seen), len(seen)
            replay(tables, seen, cards, self._log[None])
        return cards is not None

    @property
    def _has_log(self) -> bool:
        return self._log[0, kinds.KIND] == kinds.DEALT

    def _whole_log(self) -> np.ndarray:
        """(events, 3): all that has happened, hidden cards included."""
        if not self._has_log:
            raise InputError("This game was pickled by an older version, and its past cannot be worked out.")
        return self._log[: self._logged]

    def _make_room_for_missed_turns(self) -> None:
        self._room = STEP_ROOM + sum(self.missed_turns)

    def _log_with_room(self) -> np.ndarray:
        if self._logged + self._room > len(self._log):
            self._log = np.concatenate([self._log, np.empty((self._logged + self._room, 3), np.uint8)])
        return self._log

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
def _start(tables: np.ndarray, events: np.ndarray, seed: int, order: np.ndarray, mano: int) -> tuple[int, int, int]:
    table, log = tables[0], Log(events, order[:0], np.zeros(2, np.int64))
    seed_stream(table, seed)
    engine.shuffle_into_stock(table, table.deck)
    for place in range(len(order)):
        table.stock[len(order) - 1 - place] = order[place]
    engine.deal(table, mano)
    note_opening(table, log)
    return engine.legal(table), table.seat, log.counts[WRITTEN]


@jit_entry
def _to_act(tables: np.ndarray) -> tuple[int, int]:
    return engine.legal(tables[0]), tables[0].seat


@jit_entry
def _step(tables: np.ndarray, events: np.ndarray, logged: int, given: np.ndarray, action: int) -> tuple[int, int, int]:
    log = Log(events, given, np.array((logged, 0)))
    engine.step(tables[0], action, log)
    return engine.legal(tables[0]), tables[0].seat, log.counts[WRITTEN]


@jit_entry
def _slip(tables: np.ndarray, events: np.ndarray, logged: int, given: np.ndarray, seat: int) -> tuple[int, int, int]:
    log = Log(events, given, np.array((logged, 0)))
    engine.penalise_slip(tables[0], seat, log)
    return engine.legal(tables[0]), tables[0].seat, log.counts[WRITTEN]


@jit_entry
def _share(tables: np.ndarray, events: np.ndarray, logged: int, counts: np.ndarray) -> int:
    log = Log(events, np.zeros(0, np.uint8), np.array((logged, 0)))
    engine.share_as_chosen(tables[0], counts, log)
    return log.counts[WRITTEN]


@jit_entry
def _observe(tables: np.ndarray, seat: int, observation: np.ndarray, mask: np.ndarray) -> None:
    observe(tables[0], seat, observation.view(LAYOUT)[0])
    if seat == tables[0].seat:
        add_at(mask, engine.legal(tables[0]), 1, ACTIONS)


@jit_entry
def _resample(tables: np.ndarray, observer: int, seed: int, slots: np.ndarray) -> tuple[bool, int]:
    table, hand_sizes = tables[0], np.zeros(MAX_PLAYERS, np.uint8)
    for seat in range(table.players):
        hand_sizes[seat] = size(table.hands[seat])
    seed_stream(table, seed)
    dealt = find_slots(table, observer, hand_sizes, slots[0]) and deal_slots(table, slots[0])
    return dealt, engine.legal(table)
