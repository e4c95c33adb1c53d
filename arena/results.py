"""What the arena finds, as plain values. Other modules make them, and `display.py` and `reports.py` show them."""

import itertools
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..agents.base import Agent
from ..agents.loading import SNAPSHOTS
from ..envs.game import Game
from ..envs.history import History
from ..envs.rules import Rules
from ..support.formats import Displayed
from .runner.identity import distinct
from .stats import Interval

# A mistake costs so many standard errors, and a point at least. Two would be too few: the best of several noisy
# values is flattered.
_ERRORS, _LEAST_COST = 2.5, 0.01


@dataclass(frozen=True)
class Standing:
    """One agent's results. Where it fills several seats, they are those of one such seat, on average."""

    name: str
    """The agent's name."""
    win_rate: float
    """The share of games won, from 0 to 1. A game that is cut off is won by nobody."""
    ci95: Interval
    """The win rate's 95% interval, as (low, high)."""
    glasses: float
    """Whole glasses a game."""
    glasses_ci95: Interval | None
    """Their 95% interval. One deal gives none."""
    drinks_reward: float
    """The mean of the other seats' glasses less its own, a game."""
    drinks_reward_ci95: Interval | None
    """Its 95% interval. One deal gives none."""
    by_position: list[float]
    """The win rate as the mano, as the seat after it, and so on."""
    by_position_ci95: list[Interval]
    """The 95% interval of each of those."""
    match_rate: float | None
    """The share of matches taken, when matches were played."""
    match_ci95: Interval | None
    """Its 95% interval, when matches were played."""
    style: dict[str, dict[str, int]]
    """For each habit, its `times` and its `chances`."""
    illegal: int = 0
    """How many of its answers were illegal, in all its seats."""
    decisions: int = 0
    """How many answers it gave. Forced moves are not counted."""
    reward: float = math.nan
    """The mean `win` reward. With two players that is the share of games won less the share lost."""
    reward_ci95: Interval | None = None
    """Its 95% interval."""
    identity: str | None = None
    """What the agent declared itself to be, such as a language model's name."""


class DealOutcomes(NamedTuple):
    """A row for each deal. A figure is the mean over the deal's games, and agents are in the order of `standings`."""

    seeds: np.ndarray
    """(deals,): `Game(rules, seed)` deals it again."""
    wins: np.ndarray
    """(deals, agents): the share of its games that one seat of the agent won."""
    glasses: np.ndarray
    """(deals, agents): the glasses that one seat drank."""
    drinks_reward: np.ndarray
    """(deals, agents): one seat's `drinks` reward."""
    cut_off: np.ndarray
    """(deals,): the share of its games that had no winner."""


@dataclass(frozen=True)
class Result(Displayed):
    """What `evaluate` found."""

    rules: Rules
    """The table."""
    seed: int
    """The seed that repeats it."""
    games: int
    """The games played, those cut off included."""
    matches: int | None
    """The matches played, if matches were asked for."""
    cut_off: int
    """The games with no winner: they reached `rules.max_steps`, or on a small deck nobody could play."""
    standings: list[Standing]
    """One for each agent, in the order given."""
    kept: list[tuple[Game, list[str]]]
    """The first games, if any were asked for, each with the name in every seat."""
    sha256: dict[str, str] = field(default_factory=dict)
    """The hash of each agent's file as it played, by the agent's name, and of the user's other code, by its path."""
    per_deal: DealOutcomes | None = field(default=None, repr=False, compare=False)
    """Each deal's outcomes, if they were asked for."""
    on_illegal: str = "raise"
    """What became of an illegal answer."""
    fixed_order: bool = False
    """Whether the agents kept their order round the table."""

    @property
    def win_rate(self) -> float:
        """The first agent's share of the games."""
        return self.standings[0].win_rate

    @property
    def ci95(self) -> Interval:
        """That share's 95% interval, as (low, high)."""
        return self.standings[0].ci95

    @property
    def reward(self) -> float:
        """The first agent's mean `win` reward."""
        return self.standings[0].reward

    @property
    def reward_ci95(self) -> Interval | None:
        """Its 95% interval."""
        return self.standings[0].reward_ci95

    @property
    def par(self) -> float:
        """Each seat's win rate among equals, if every game has a winner: 1 / players."""
        return 1 / self.rules.players

    @property
    def even_share(self) -> float:
        """Each seat's win rate among equals in these games: par, lowered by the share that was cut off."""
        return self.par * (1 - self.cut_off / self.games)

    @property
    def labels(self) -> list[str]:
        """The agents' names, with any that repeat numbered, as in "ppo (1)" and "ppo (2)"."""
        return distinct([standing.name for standing in self.standings])


@dataclass(frozen=True)
class Comparison(Displayed):
    """What `compare` found. Every difference is A's figure minus B's."""

    difference: float
    """In the win rate, from -1 to 1."""
    ci95: Interval
    """Its 95% interval, as (low, high)."""
    drinks_difference: float
    """In the `drinks` reward, in glasses a game."""
    drinks_ci95: Interval
    """Its 95% interval."""
    a: Result
    """A's own evaluation, with `per_deal`."""
    b: Result
    """B's, on the same deals."""

    @property
    def labels(self) -> list[str]:
        """The names of A and B, numbered if they are the same."""
        return distinct([self.a.standings[0].name, self.b.standings[0].name])


@dataclass(frozen=True)
class Exploitability(Displayed):
    """What a best response with perfect recall earns against an agent, in the `win` reward: from -1 to 1 a game."""

    agent: str
    """The agent's name."""
    rules: Rules
    """The table."""
    by_seat: tuple[float, float]
    """What the best response earns as the mano, and as the other seat."""
    fixed_choices: bool
    """Whether the agent offered no probabilities, and was measured as the choice that it repeated in each state."""
    best_response: Agent | None = field(default=None, repr=False, compare=False)
    """An agent that earns that. It plays either seat, under these rules alone."""

    @property
    def value(self) -> float:
        """The mean over the two seats, which is half of NashConv. It is 0 for a Nash equilibrium."""
        return sum(self.by_seat) / 2


@dataclass(frozen=True)
class Tournament(Displayed):
    """Agents are in the order given. In the tables, the row's agent sits alone among the column's."""

    names: list[str]
    """Each agent's name, as given."""
    rules: Rules
    games: int
    """The games of each pairing."""
    seed: int
    win_rates: np.ndarray
    """(agents, agents): the row's share of its games against the column. NaN on the diagonal."""
    win_rates_ci95: np.ndarray
    """(agents, agents, 2): their 95% intervals."""
    ratings: np.ndarray
    """(agents,): Bradley-Terry ratings on the Elo scale, with mean zero. Cut-off games play no part in them."""
    ratings_ci95: np.ndarray
    """(agents, 2): their 95% intervals."""
    sha256: dict[str, str]
    """As in an evaluation's Result."""
    cut_off_by_pairing: np.ndarray
    """(agents, agents): how many of those games ended with no winner."""
    on_illegal: str = "raise"
    """What became of an illegal answer."""
    illegal: np.ndarray | None = None
    """(agents,): how many of each one's answers were illegal."""
    decisions: np.ndarray | None = None
    """(agents,): how many answers each gave."""
    payoffs: np.ndarray | None = None
    """(agents, agents): the row's mean `win` reward against the column. It is 0 on the diagonal."""
    payoffs_ci95: np.ndarray | None = None
    """(agents, agents, 2): their 95% intervals."""
    identities: list[str | None] | None = None
    """Each agent's `Standing.identity`."""

    @property
    def total_games(self) -> int:
        """The games of all the pairings."""
        return self.games * len(pairings(len(self.names), self.rules.players))

    @property
    def cut_off(self) -> int:
        """How many of all the games ended with no winner."""
        return sum(int(self.cut_off_by_pairing[pair]) for pair in pairings(len(self.names), self.rules.players))

    @property
    def even_shares(self) -> np.ndarray:
        """(agents, agents): the win rate of equals in each pairing, which its cut-off games lower from par."""
        shares = (1 - self.cut_off_by_pairing / self.games) / self.rules.players
        return np.where(np.isnan(self.win_rates), np.nan, shares)

    @property
    def ranking(self) -> list[int]:
        """The agents' indices, best first."""
        return np.argsort(-self.ratings, kind="stable").tolist()

    @property
    def over_training(self) -> dict[str, list[tuple[int, int]]]:
        """For each run with several snapshots here: their steps, and their places among the agents."""
        runs: dict[str, list[tuple[int, int]]] = {}
        for place, path in enumerate(map(Path, self.names)):
            if path.parent.name == SNAPSHOTS and path.stem.isdecimal():
                runs.setdefault(str(path.parent.parent), []).append((int(path.stem), place))
        return {run: sorted(points) for run, points in runs.items() if len(points) > 1}

    @property
    def labels(self) -> list[str]:
        """The names, with those of snapshots shortened, and no two alike."""
        labels, runs = list(self.names), self.over_training
        for run, points in runs.items():
            millions = {steps: f"{steps / 1e6:.3g}M" for steps, _ in points}
            apart = len(set(millions.values())) == len(millions)
            for steps, place in points:
                at = millions[steps] if apart else f"{steps:,}"
                labels[place] = f"{(len(runs) == 1 and Path(run).name) or run} at {at}"
        return distinct(labels)


@dataclass(frozen=True)
class ExactTournament(Displayed):
    """What `tournament` finds with `exact=True`."""

    names: list[str]
    """Each agent's name, in the order given."""
    rules: Rules
    payoffs: np.ndarray
    """(agents, agents): the row's mean `win` reward against the column, over both seats."""
    fixed_choices: list[bool]
    """For each agent, as in `Exploitability`."""


def pairings(agents: int, players: int) -> list[tuple[int, int]]:
    """Each pairing's lone agent, and the one that fills the other seats."""
    pairs = itertools.permutations(range(agents), 2)
    return [(one, other) for one, other in pairs if players > 2 or one < other]


@dataclass(frozen=True)
class Decision:
    """One moment at which the seat had more than one legal action. Chances run from 0 to 1."""

    number: int
    """The move's place among all the game's moves, from 1, as `chupate replay` numbers them."""
    history: History
    """All that the seat knew then. `history.observe()` gives the position."""
    values: dict[int, float]
    """Each legal action's chance of winning, best first."""
    errors: dict[int, float]
    """For each legal action, the standard error of its distance from the best."""
    action: int
    """The action taken. In `Review.advice`, the best one."""

    @property
    def best(self) -> int:
        """The action with the highest chance of winning."""
        return next(iter(self.values))

    @property
    def chance(self) -> float:
        """The chance of winning after the action taken."""
        return self.values[self.action]

    @property
    def cost(self) -> float:
        """The chance of winning that was given up, as estimated. It is never negative."""
        return self.values[self.best] - self.chance

    @property
    def mistake(self) -> bool:
        """Whether the cost is beyond the noise of the search."""
        return self.cost > max(_ERRORS * self.errors[self.action], _LEAST_COST)


@dataclass(frozen=True)
class Review(Displayed):
    """What `review` found."""

    seat: int
    """The seat whose play this is."""
    decisions: list[Decision]
    """Its real choices, in order."""
    advice: Decision | None
    """Its next move, forced or not, if the game stops where it is to act."""

    @property
    def mistakes(self) -> list[Decision]:
        """The decisions that are mistakes, costliest first."""
        return sorted((each for each in self.decisions if each.mistake), key=lambda each: -each.cost)

    @property
    def total(self) -> float:
        """The cost of the mistakes, added up."""
        return sum((each.cost for each in self.mistakes), 0.0)


class RatedMove(NamedTuple):
    """A move that the baseline would not have made."""

    game: int
    """Its game's place in `Rating.by_game`."""
    number: int
    """Its place among all that game's moves, from 1, as `chupate replay` numbers them."""
    action: int | None
    """The action taken, or None for an illegal answer that forfeited the game."""
    baseline: int
    """The baseline's."""
    gain: float
    """The chance of winning after the action taken, less that after the baseline's, as the judge estimates them."""


@dataclass(frozen=True)
class Rating(Displayed):
    """What `rate` found."""

    name: str
    """Whose moves these are."""
    gain: float
    """Their win rate less the baseline's in the same seat, from -1 to 1, as estimated from the moves."""
    ci95: Interval
    """Its 95% interval over the games. It does not cover an error in the judge's model."""
    win_rate: float
    """The share of these games that they really won."""
    win_rate_ci95: Interval
    """Its 95% interval."""
    par: float
    """An even share of the games that had a winner."""
    weight_of_wins: float
    """`gain` mixes the mean of `by_game` with `win_rate - par`. This is the weight of the second, from 0 to 1."""
    by_game: list[float] = field(repr=False)
    """What the moves of each game gained."""
    labels: list[str] = field(repr=False)
    """Each game's file, or its number."""
    choices: int
    """The moves that were not forced."""
    moves: list[RatedMove] = field(repr=False)
    """Those of them that the baseline would not have made. Any other gains exactly 0."""
    judge: str
    """The search that valued them."""
    baseline: str
    """The network under it."""
    seed: int
    """The seed that repeats it."""
    sha256: dict[str, str]
    """As in an evaluation's Result."""
    result: Result | None = field(repr=False, compare=False)
    """The evaluation in which an agent played these games. Saved games have none."""
    opponents: dict[str, str | None] = field(default_factory=dict)
    """Each opponent's name, and the agent that the judge took it for. None is for one that it cannot model."""
    hinted: int = 0
    """The choices that had a hint. They are not judged, and `gain` charges them as the mean of the others."""

    @property
    def games(self) -> int:
        """The games that were rated."""
        return len(self.by_game)

    @property
    def costliest(self) -> list[RatedMove]:
        """The moves that gave something up, costliest first."""
        return sorted((move for move in self.moves if move.gain < 0), key=lambda move: move.gain)

    @property
    def kept(self) -> list[tuple[Game, list[str]]]:
        """The games that an agent played for this, each with the name in every seat."""
        return self.result.kept if self.result else []
