"""What is shown of a table, as text or as a picture."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..game import Game
from ..moves import RecordEntry
from ..observations.decoding import decode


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
        hands = [game.hand(each) for each in range(game.rules.players)]
        return cls(
            **{name: getattr(game, name) for name in (*_OF_THE_TABLE, "half_glasses", "missed_turns", "turn")},
            hands={each: hand for each, hand in enumerate(hands) if seat in (None, each)},
            hand_sizes=list(map(len, hands)),
            to_act=None if game.over else game.seat,
            legal_actions=game.legal_actions() if seat in (None, game.seat) else [],
            winner=game.winner,
            last_move=next(reversed(game._events), None),
        )

    @classmethod
    def of_seat_0(cls, observation: np.ndarray, action_mask: np.ndarray, cut_off: bool) -> Self:
        """From that seat's observation and mask alone, which do not tell the last move."""
        seen = decode(observation)
        # Rows follow the direction of play. This turns a seat into its row, and a row into its seat.
        order = [each * seen.direction % seen.players for each in range(seen.players)]
        sizes = [seen.hand_sizes[row] for row in order]
        return cls(
            **{name: getattr(seen, name) for name in _OF_THE_TABLE},
            hands={0: seen.hand},
            hand_sizes=sizes,
            half_glasses=[seen.half_glasses[row] for row in order],
            missed_turns=[seen.missed_turns[row] for row in order],
            turn=order[seen.turn],
            to_act=None if seen.to_act is None else order[seen.to_act],
            legal_actions=np.flatnonzero(action_mask).tolist(),
            winner=sizes.index(0) if seen.to_act is None and 0 in sizes and not cut_off else None,
        )


_OF_THE_TABLE = ("top", "suit", "direction", "debt", "stock_size", "question")
