"""One table, in plain terms."""

from collections.abc import Sequence
from typing import Any, Self, TypeVar

import numpy as np

from ..support.checks import InputError, brief, fixed, flag, one_of, whole
from ..support.compiled.ops import listed
from ..support.seeds import seed_or_fresh
from .core import log as kinds
from .core.cards import DECKS, NAME_SUIT, SOTA, SUITS, action_name, card_numbers, cards_left, checked_order, rank_of
from .core.engine import MAX_DEBT
from .core.position import Position
from .core.state import NOBODY
from .history import History, history_in
from .moves import RecordEntry, Share, Slip, carry_out, is_legal, moves_in, refusal, require_going
from .render.scene import Scene
from .rules import RULE_NAMES, SMALL_DECKS, Rules, checked_rules, smallest_deck

AnyGame = TypeVar("AnyGame", bound="Game")
Cards = str | Sequence[int | str]


def _table_field(name: str, doc: str) -> Any:
    """A read-only attribute of `Game`, from the field of that name in its table."""
    return property(lambda game: game._position[name], doc=doc)  # noqa: SLF001 (it becomes a member of Game)


@fixed(RULE_NAMES, stored=("rules", "seed", "order", "mano"))
class Game:
    """One game, from the deal to its end. Every action is presented, forced ones too.

    Args:
        rules: By default, `Rules()`.
        seed: Governs the shuffle and any reshuffles. None takes a fresh one.
        order: The whole deck, first card dealt first, in place of the first shuffle.
        mano: The seat that starts.
    """

    rules: Rules
    seed: int
    order: tuple[int, ...] | None
    turn: int = _table_field("turn", "Whose turn it is. This is `seat`, except while others may point out an offence.")
    top: int = _table_field("top", "The top card's number.")
    suit: int = _table_field("suit", "The active suit, from 0 to 3.")
    direction: int = _table_field("direction", "1 while seats follow in rising order, and -1 once that is reversed.")
    debt: int = _table_field("debt", "The cards that the seat to act must draw unless it stacks a Dos.")
    stock_size: int = _table_field("stock_size", "The cards left in the draw pile.")

    _history: tuple[int, tuple[RecordEntry, ...]] = (0, ())  # how much of the log has been read, and what was in it

    def __init__(
        self, rules: Rules | None = None, seed: int | None = None, order: Sequence[int] | None = None, mano: int = 0
    ) -> None:
        rules, seed = Rules() if rules is None else checked_rules(rules), seed_or_fresh(seed)
        order = None if order is None else checked_order(order, DECKS[rules.deck])
        vars(self).update(rules=rules, seed=seed, order=order)  # quicker than going through each guard
        self.mano = self._checked_seat(mano, "mano")
        self._position = Position.dealt(rules, seed, order, self.mano)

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
        **options: int | str,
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
        players = len(hands) if isinstance(hands, Sequence) and not isinstance(hands, str) else None
        if players is None or options.get("players", players) != players:
            raise InputError(f"hands={brief(hands)} must list one hand for each seat, such as ['2o 5c', '10b'].")
        rules = Rules.from_options({"deck": smallest_deck(players)} | options | {"players": players})
        seed, seat = seed_or_fresh(seed), whole("seat", seat, 0, players - 1)
        held = [card_numbers(hand) for hand in hands]
        upper = card_numbers(stock)
        pile = card_numbers(discards)
        (shown,) = card_numbers([top])
        rest = cards_left(rules.deck, [shown, *upper, *pile, *(card for hand in held for card in hand)])
        if not all(held):
            raise InputError(f"The hand of seat {held.index([])} is empty. Give every seat a card at least.")
        if whole("debt", debt, 0, MAX_DEBT) % 2:
            raise InputError(f"debt={debt} must be 0, 2, 4, 6 or 8: each Dos adds two.")
        if not whole("direction", direction, -1, 1):
            raise InputError("direction=0 must be 1 or -1.")

        opening = [(kinds.DEALT, holder, card) for holder, hand in enumerate(held) for card in hand]
        opening += [(kinds.SET_ASIDE, seat, card) for card in rest if flag("set_aside", set_aside)]
        opening += [(kinds.DISCARDED, seat, card) for card in pile]
        if suit is not None and (named := _checked_suit(suit, shown, rules.deck)) != shown // 12:
            opening.append((kinds.SUIT, seat, NAME_SUIT + named))
        opening += [(kinds.REVERSES, seat, 0)] * (direction < 0) + [(kinds.OWES, seat, debt)] * (debt > 0)
        events = np.array([*opening, (kinds.START, seat, shown)], np.uint8)

        (stream,) = np.random.SeedSequence(seed).generate_state(1, np.uint64)
        position = Position.replayed(rules, events, events[:, kinds.VALUE], stream)
        stacked = [card for card in position.stock if card not in upper] + upper[::-1]
        position.tables["stock"][0, : len(stacked)] = stacked
        return game_at(position, seed, cls)

    @property
    def seat(self) -> int:
        """The seat to act."""
        return self._position.seat

    @property
    def question(self) -> str | None:
        """What the seat to act is asked, or None once the game is over."""
        return self._position.question

    @property
    def over(self) -> bool:
        """Whether the game has been won or cut off."""
        return not self._position.legal

    @property
    def winner(self) -> int | None:
        """None while the game goes on, and when it was cut off."""
        winner = self._position["winner"]
        return None if winner == NOBODY else winner

    @property
    def half_glasses(self) -> list[int]:
        """What each seat has drunk so far."""
        return self._position.tables["half_glasses"][0, : self.rules.players].tolist()

    @property
    def missed_turns(self) -> list[int]:
        """The turns that each seat still owes."""
        return self._position.tables["missed"][0, : self.rules.players].tolist()

    @property
    def discards(self) -> list[int]:
        """The cards under the top, oldest first."""
        return self._position.discards

    @property
    def history(self) -> list[RecordEntry]:
        """Every action, slip and chosen share, in order."""
        read, entries = self._history
        if len(unread := self._position.log[read : self._position.length]):
            entries = (*entries, *moves_in(unread))
            self._history = read + len(unread), entries
        return list(entries)

    def seen_by(self, seat: int) -> History:
        """All that a seat has witnessed so far, and nothing else."""
        return history_in(self._position.events, self.rules, self._checked_seat(seat))

    def hand(self, seat: int) -> list[int]:
        """The numbers of a seat's cards, in rising order."""
        return self._position.hand(self._checked_seat(seat))

    def legal_actions(self) -> list[int]:
        """The actions open to the seat to act, in rising order. There are none once the game is over."""
        return listed(self._position.legal)

    def observe(self, seat: int) -> dict[str, np.ndarray]:
        """What a seat knows, and its legal actions. The mask is empty unless it is to act."""
        return self._position.observe(self._checked_seat(seat))

    def step(self, action: int) -> None:
        """Take an action for the seat to act. An illegal one raises, and changes nothing."""
        position = self._position
        if not is_legal(action, position.legal):
            require_going(position)
            raise InputError(refusal(action, position.legal))
        position.step(int(action))

    def penalise_slip(self, seat: int) -> None:
        """A seat said "Dos" out of turn, and it was pointed out: two cards, a glass and a turn."""
        carry_out(self._position, Slip(seat))

    def share_glasses(self, counts: Sequence[int]) -> None:
        """Share out the winning card's half-glasses as the winner chooses: `counts` has a number for each seat."""
        carry_out(self._position, Share(counts))  # type: ignore[arg-type]

    def copy(self) -> Self:
        """A game that goes on as this one would, reshuffles included."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _position=self._position.copy())
        return twin

    def resample(self, seat: int, seed: int | None = None) -> Self:
        """A copy in which the other hands and the stock are dealt afresh, so that this seat cannot tell.

        This seat keeps its history, and the others get a past that leads to their new hands, as in `History.imagine`.
        `seed` picks the deal.
        """
        imagined = self.seen_by(seat).imagine(seed)
        position_of(imagined).tables["rewarded"] = self._position.tables["rewarded"]
        twin = object.__new__(type(self))
        vars(twin).update(vars(self) | vars(imagined))
        return twin

    def __str__(self) -> str:
        """The table as the seat to act sees it."""
        return str(Scene.of_game(self, self.seat))

    def __repr__(self) -> str:
        now = "over" if self.over else f"seat {self.seat} to act"
        return f"<Game of {self.rules.players} players: {self._position['steps']} actions, {now}>"

    def _repr_png_(self) -> bytes | None:
        from .render.picture import draw_table  # slow to import, and few programs draw

        return draw_table(Scene.of_game(self, self.seat))._repr_png_()

    def _checked_seat(self, seat: int, name: str = "seat") -> int:
        if type(seat) is int and 0 <= seat < self.rules.players:
            return seat
        return whole(name, seat, 0, self.rules.players - 1)


def _checked_suit(suit: int | str, top: int, deck: int) -> int:
    named = SUITS.index(one_of("suit", suit.lower(), SUITS)) if isinstance(suit, str) else whole("suit", suit, 0, 3)
    if named > 1 and deck in SMALL_DECKS:
        raise InputError(f"suit={brief(suit)} is not in a deck of {deck} cards. Name oros or copas.")
    if named != top // 12 and rank_of(top) != SOTA:
        raise InputError(f"suit={brief(suit)} is not that of the {action_name(top)}. Only a Sota names one.")
    return named


def position_of(game: Game) -> Position:
    """For use inside the project. Stepping the position steps the game."""
    return game._position  # noqa: SLF001 (a method would be public)


def game_at(position: Position, seed: int, kind: type[AnyGame] = Game) -> AnyGame:  # type: ignore[assignment]
    """A `Game` for a position that was not dealt from a seed."""
    game, mano = object.__new__(kind), int(position.opening[-1, kinds.SEAT])
    vars(game).update(rules=position.rules, seed=seed, order=None, mano=mano, _position=position)
    return game
