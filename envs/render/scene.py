"""What is shown of a table, as text, as a picture, in the terminal or in a browser."""

from dataclasses import dataclass
from typing import Any, Self

from ..moves import RecordEntry

Game = Any  # game.py imports this folder, so importing its class here would be a cycle

TABLE_FIELDS = ("top", "suit", "direction", "debt", "stock_size", "question")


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
    last_move: RecordEntry | None = None

    @classmethod
    def of_game(cls, game: Game, seat: int | None) -> Self:
        """As one seat sees it, or with every hand for None."""
        hands = [game.hand(holder) for holder in range(game.rules.players)]
        return cls(
            **{name: getattr(game, name) for name in (*TABLE_FIELDS, "half_glasses", "missed_turns", "turn")},
            hands={holder: hand for holder, hand in enumerate(hands) if seat in (None, holder)},
            hand_sizes=list(map(len, hands)),
            to_act=None if game.over else game.seat,
            legal_actions=game.legal_actions() if seat in (None, game.seat) else [],
            winner=game.winner,
            last_move=next(reversed(game.history), None),
        )
