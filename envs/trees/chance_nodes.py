"""A game in which the caller chooses each card that is dealt or drawn, as a game tree with chance nodes needs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from ...support.checks import InputError, brief
from ..core import log as kinds
from ..core.cards import cards_left
from ..core.position import Position
from ..game import Game, game_at, position_of
from ..moves import Move, events_from
from ..rules import Rules, hand_size

_GETS, _RESHUFFLE = int(kinds.GETS), int(kinds.RESHUFFLE)


@dataclass(frozen=True, eq=False)
class Node:
    """A node of the game tree. It never changes, so copies share it. Seat 0 is the mano.

    The deal gives seat 0 its hand, lowest card first, then each other seat in turn, and then turns up the top. So no
    two branches lead to the same hands. Later, an action that draws cards is followed by a chance node for each.
    """

    rules: Rules
    game: Game | None = None
    """None during the deal. While an action waits for its cards, the game as it was before that action."""
    action: int | None = None
    """The action that waits for its cards."""
    cards: tuple[int, ...] = ()
    """Those chosen so far, for the deal or for that action."""
    stock: tuple[int, ...] = ()
    """The cards that the action could draw next."""
    drawers: tuple[int, ...] = ()
    """The seat that gets each of the action's `cards`."""

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    def chances(self) -> list[tuple[int, float]]:
        """At a chance node, each card that can come, with its probability."""
        if self.game is not None:
            return [(card, 1 / len(self.stock)) for card in self.stock]
        hand, left = hand_size(self.rules), cards_left(self.rules.deck, self.cards)
        if len(self.cards) == hand * self.rules.players:
            return [(card, 1 / len(left)) for card in left]
        held = len(self.cards) % hand
        higher, wanted = [card for card in left if not held or card > self.cards[-1]], hand - held
        hands = [math.comb(len(higher) - 1 - place, wanted - 1) for place in range(len(higher))]
        return [(card, count / sum(hands)) for card, count in zip(higher, hands, strict=True) if count]

    def cards_seen_by(self, seat: int) -> list[int]:
        """Those of `cards` that go to a seat."""
        if self.game is None:
            return list(self.cards[seat * hand_size(self.rules) :][: hand_size(self.rules)])
        return [card for card, drawer in zip(self.cards, self.drawers, strict=False) if drawer == seat]

    def child(self, choice: int) -> "Node":
        """The node after an action, or at a chance node after a card."""
        if self.game is not None and self.action is None:
            return self._carried_out(choice, ())
        possible = self.stock or [card for card, _ in self.chances()]
        if choice not in possible:
            raise InputError(f"The card {brief(choice)} cannot come here. These can: {list(possible)}.")
        cards, hand = (*self.cards, choice), hand_size(self.rules)
        if self.action is not None:
            return self._carried_out(self.action, cards)
        if len(cards) <= hand * self.rules.players:
            return Node(self.rules, cards=cards)
        dealt = [card for place in range(hand) for card in cards[place:-1:hand]]
        stock = cards_left(self.rules.deck, cards)
        position = Position.dealt(self.rules, 0, [*dealt, choice, *stock], 0)
        position.seeded = False  # its draws will not follow from that order
        return Node(self.rules, game_at(position, 0))

    def settled_game(self) -> Game:
        """The game. A chance node has none."""
        if self.game is None or self.action is not None:
            raise InputError("This is a chance node, in the middle of the deal or of a draw. Apply its outcome first.")
        return self.game

    def _carried_out(self, action: int, cards: tuple[int, ...]) -> "Node":
        """Try an action with the cards chosen so far. The engine's log then tells whether it needs another."""
        assert self.game is not None
        trial = self.game.copy()
        position = position_of(trial)
        drawers: list[int] = []
        source: list[int] = []
        for kind, seat, card in events_from(position, Move(position.seat, action), cards).tolist():
            if kind == _GETS:
                drawers.append(seat)
                source.append(card)
            elif kind == _RESHUFFLE:
                if len(drawers) > len(cards):
                    break
                source = []
        else:
            if len(drawers) == len(cards):
                return Node(self.rules, trial)
            source += position.stock
        return Node(self.rules, self.game, action, cards, tuple(sorted(set(source) - set(cards))), tuple(drawers))


def choices_in(game: Game) -> Iterator[int]:
    """The cards and actions that lead from the first node to a game, with the seats counted from its mano."""
    rules = game.rules
    log = position_of(game).events.tolist()
    dealt = sorted(((seat - game.mano) % rules.players, card) for kind, seat, card in log if kind == kinds.DEALT)
    seats = [seat for seat in range(rules.players) for _ in range(hand_size(rules))]
    is_dealt = [seat for seat, _ in dealt] == seats and log[len(dealt)][0] == kinds.START
    if not is_dealt or any(kind == kinds.SLIP for kind, _, _ in log):
        raise InputError("This game was set up by hand, or has a slip in it, so no deal and actions lead to it.")
    yield from (card for _, card in dealt)
    chosen = set(map(int, (kinds.START, kinds.PLAY, kinds.NAME, kinds.DRAWS, kinds.SPEAK, kinds.GETS)))
    yield from (value for kind, _, value in log if kind in chosen)
