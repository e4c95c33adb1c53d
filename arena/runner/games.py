"""The outcomes of some games that were played."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from ...envs.core.state import NOBODY
from ...envs.game import Game
from ...envs.records import ForfeitedGame
from ...envs.rules import Rules


@dataclass
class PlayedGames:
    """Whole deals: game g is deal g // players, with the agents rotated by g % players seats."""

    rules: Rules
    names: list[str]
    """Each agent's name."""
    seeds: np.ndarray
    """(games,): the seed of each game's deal."""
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
    steps: list[tuple[np.ndarray, np.ndarray]]
    """For each step, the games that took it and their actions."""
    answers: bytes = b""
    """What a `WorkLog` keeps of one task's games."""

    @property
    def won(self) -> np.ndarray:
        """(games, players): true for the winner."""
        return self.winners[:, None] == np.arange(self.rules.players)

    @property
    def rewards(self) -> np.ndarray:
        """(games, players): each seat's `win` reward."""
        won = self.won
        return won - (won.any(1, keepdims=True) & ~won) / (self.rules.players - 1)

    @property
    def cut_off(self) -> np.ndarray:
        """(games,): true for a game with no winner."""
        return self.winners == NOBODY

    def per_deal(self, agent: int, values: np.ndarray) -> np.ndarray:
        """(deals,): the mean of (games, players) values over the seats that an agent took in each deal."""
        seats, players = self.seating == agent, self.rules.players
        return (values * seats).reshape(-1, players**2).sum(1) / (seats[0].sum() * players)

    def replay(self, index: int) -> tuple[Game, list[str]]:
        """One game, and the name in each seat. Call it only once play has ended or failed."""
        game = (Game if self.forfeits[index] == NOBODY else ForfeitedGame)(self.rules, int(self.seeds[index]))
        chosen = self._actions_by_game[index].copy()
        while (legal := game.legal_actions()) and (len(legal) == 1 or chosen):
            game.step(legal[0] if len(legal) == 1 else chosen.pop(0))
        return game, [self.names[agent] for agent in self.seating[index]]

    @functools.cached_property
    def _actions_by_game(self) -> list[list[int]]:
        by_game: list[list[int]] = [[] for _ in self.seeds]
        for games, actions in self.steps:
            for game, action in zip(games.tolist(), actions.tolist(), strict=True):
                by_game[game].append(action)
        return by_game


def concatenate(parts: list[PlayedGames]) -> PlayedGames:
    first, *others = parts
    if not others:
        return first
    starts = zip(parts, itertools.accumulate((len(part.seeds) for part in parts), initial=0), strict=False)
    columns = ((part.seeds, part.seating, part.winners, part.half_glasses, part.forfeits) for part in parts)
    seeds, seating, winners, half_glasses, forfeits = map(np.concatenate, zip(*columns, strict=True))
    illegal, habits = np.sum([part.illegal for part in parts], 0), np.sum([part.habits for part in parts], 0)
    steps = [(start + games, actions) for part, start in starts for games, actions in part.steps]
    return PlayedGames(
        first.rules, first.names, seeds, seating, winners, half_glasses, forfeits, illegal, habits, steps
    )
