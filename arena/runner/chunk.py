"""Some games, played."""

import functools
import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...envs.core.state import NOBODY
from ...envs.game import Game
from ...envs.records import ForfeitedGame
from ...envs.rules import Rules


@dataclass
class Chunk:
    """Some deals, played. Game g is deal g // players, with the line-up turned g % players seats on."""

    rules: Rules
    names: list[str]
    """Each agent's name."""
    deals: np.ndarray
    """(games,): the seed of each game."""
    seating: np.ndarray
    """(games, players): the index of the agent in each seat. The mano is seat 0."""
    winners: np.ndarray
    """(games,): the winning seat, or NOBODY in a game that was cut off."""
    half_glasses: np.ndarray
    """(games, players): what each seat drank."""
    forfeits: np.ndarray
    """(games,): the seat that lost the game by an illegal answer, or NOBODY."""
    illegal: np.ndarray
    """(agents, 2): how many answers were illegal, and how many there were."""
    habits: np.ndarray
    """(agents, habits, 2): times and chances."""
    decisions: list[tuple[np.ndarray, np.ndarray]]
    """For each step, the games that took one and their actions."""

    @property
    def won(self) -> np.ndarray:
        """(games, players): flags for the winner."""
        return self.winners[:, None] == np.arange(self.rules.players)

    @property
    def rewards(self) -> np.ndarray:
        """(games, players): each seat's `win` reward."""
        won = self.won
        return won - (won.any(1, keepdims=True) & ~won) / (self.rules.players - 1)

    @property
    def cut_off(self) -> int:
        """How many games ended with no winner."""
        return int((self.winners == NOBODY).sum())

    def per_deal(self, agent: int, values: np.ndarray) -> np.ndarray:
        """For each deal, the mean of (games, players) values over the seats that an agent took."""
        mine, players = self.seating == agent, self.rules.players
        return (values * mine).reshape(-1, players**2).sum(1) / (mine[0].sum() * players)

    def game(self, index: int) -> tuple[Game, list[str]]:
        """One game again, and the name in each seat. Call it only once play has ended or failed."""
        game = (Game if self.forfeits[index] == NOBODY else ForfeitedGame)(self.rules, int(self.deals[index]))
        chosen = self._actions_by_game[index].copy()
        while (legal := game.legal_actions()) and (len(legal) == 1 or chosen):
            game.step(legal[0] if len(legal) == 1 else chosen.pop(0))
        return game, [self.names[agent] for agent in self.seating[index]]

    @functools.cached_property
    def _actions_by_game(self) -> list[list[int]]:
        by_game: list[list[int]] = [[] for _ in self.deals]
        for games, actions in self.decisions:
            for game, action in zip(games.tolist(), actions.tolist(), strict=True):
                by_game[game].append(action)
        return by_game


def joined(pieces: list[Chunk]) -> Chunk:
    """Several chunks as one."""
    if len(pieces) == 1:
        return pieces[0]
    starts = itertools.accumulate((len(piece.deals) for piece in pieces), initial=0)
    fields = ("deals", "seating", "winners", "half_glasses", "forfeits")
    by_game: dict[str, Any] = {name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in fields}
    return replace(
        pieces[0],
        **by_game,
        illegal=np.sum([piece.illegal for piece in pieces], 0),
        habits=np.sum([piece.habits for piece in pieces], 0),
        decisions=[
            (start + games, actions)
            for start, piece in zip(starts, pieces, strict=False)
            for games, actions in piece.decisions
        ],
    )
