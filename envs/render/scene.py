"""What is shown of a table, whatever draws it, and its form as plain text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ..core.cards import SUITS, action_name
from ..moves import RecordEntry

DECK = Path(__file__).with_name("deck.svg")  # the only copy of the art, which the browser is served too
Game = Any  # game.py imports this folder, so importing its class here would be a cycle
_PUBLIC = ("top", "suit", "direction", "debt", "stock_size", "question", "half_glasses", "missed_turns", "turn")


@dataclass(frozen=True)
class Scene:
    """A table without the cards that its viewer cannot see. Lists are in the order of the seats' numbers."""

    hands: dict[int, list[int]]
    """The hands that the viewer sees, by seat."""
    hand_sizes: list[int]
    half_glasses: list[int]
    missed_turns: list[int]
    top: int
    suit: int
    direction: int
    debt: int
    stock_size: int
    turn: int
    to_act: int | None
    """None once the game is over, as is `question`."""
    question: str | None
    legal_actions: list[int]
    """Empty unless the viewer sees the hand of the seat to act."""
    winner: int | None
    last_move: RecordEntry | None

    @classmethod
    def of_game(cls, game: Game, seat: int | None) -> Self:
        """As one seat sees it, or with every hand for None."""
        hands = [game.hand(holder) for holder in range(game.rules.players)]
        return cls(
            **{name: getattr(game, name) for name in _PUBLIC},
            hands={holder: hand for holder, hand in enumerate(hands) if seat in (None, holder)},
            hand_sizes=list(map(len, hands)),
            to_act=None if game.over else game.seat,
            legal_actions=game.legal_actions() if seat in (None, game.seat) else [],
            winner=game.winner,
            last_move=next(reversed(game.history), None),
        )

    def __str__(self) -> str:
        lines = [
            f"Top: {action_name(self.top)} | suit: {SUITS[self.suit]} | direction: {self.direction:+d} | "
            f"debt: {self.debt} | stock: {self.stock_size}"
        ]
        for seat, size in enumerate(self.hand_sizes):
            cards = f" ({', '.join(map(action_name, hand))})" if (hand := self.hands.get(seat)) else ""
            owes = f" | missed turns owed: {missed}" if (missed := self.missed_turns[seat]) else ""
            mark = ">" if seat == self.to_act else " "
            lines.append(f"{mark} seat {seat} | glasses: {self.half_glasses[seat] / 2:g}{owes} | cards: {size}{cards}")
        if self.to_act is None:
            lines.append("Cut off, with no winner." if self.winner is None else f"Seat {self.winner} has won.")
        elif self.to_act in self.hands:
            lines.append(f"Legal: {', '.join(f'{action_name(action)} [{action}]' for action in self.legal_actions)}")
        return "\n".join(lines)


def glasses(halves: int) -> str:
    """Half-glasses as a number of glasses: 0, ½, 1, 1½."""
    return f"{halves // 2 or ''}½" if halves % 2 else str(halves // 2)
