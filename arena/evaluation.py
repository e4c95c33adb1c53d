"""Who is better at one table, and how sure that is. `evaluate` takes three steps:

1. `load_agents` turns names, files and functions into agents. On a resume, it checks that they are the same ones.
2. `play_deals` plays every deal once with the agent in each seat, and yields the games in blocks.
3. `Tally` averages each deal's games, and takes means and intervals over the deals, which are independent.
"""

import collections
import contextlib
import math
from collections.abc import Generator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple, TypeGuard, Unpack

import numpy as np

from ..agents.base import Agent
from ..agents.loading import AgentLike
from ..envs.core.engine import GLASS
from ..envs.game import Game
from ..envs.rules import Rules, checked_rules, match_winners
from ..support.checks import InputError, count, flag
from ..support.seeds import seed_or_fresh
from . import reports
from .habits import HABITS
from .reports import Block, Fields, Grid, estimate, percent, pick, with_interval
from .runner.duplicate import Schedule, play_deals
from .runner.identity import distinct, identity_of, load_agents, played_hashes
from .runner.options import Keywords, Options
from .runner.player import PlayedGames
from .runner.resuming import WorkLog
from .sequential import Tested, games_and_margin, until_decided
from .stats import Interval, Moments

GAMES, MAX_GAMES = 20_000, 10**10
MAX_GAMES_WITH_OUTCOMES = 10**7  # when each deal's outcomes are held in memory
MAX_KEPT = 1000

Opponents = AgentLike | Sequence[AgentLike]


def evaluate(
    agent: AgentLike,
    opponents: Opponents,
    rules: Rules | None = None,
    games: int | None = None,
    seed: int = 0,
    *,
    sequential: bool = False,
    margin: float | None = None,
    matches: int | None = None,
    keep: int = 0,
    per_deal: bool = False,
    fixed_order: bool = False,
    **keywords: Unpack[Keywords],
) -> "Result":
    """Play duplicate deals, each with `agent` in every seat, and give the win rates with their intervals.

    Args:
        agent: A loaded agent, a name or path that `load_agent` takes, a function
            `(observation, action_mask) -> action`, or an object with such a method named `act`.
        opponents: One such agent for all the other seats, or a list with one for each.
        rules: The table. By default two players, or one more than a list of opponents holds.
        games: How many to play, rounded up to whole deals. By default 20,000, or with `sequential` a million at most.
        seed: Governs the deals and the agents' own chance.
        sequential: Stop as soon as `Result.decision` is known. The intervals are wider, so that they still hold.
        margin: With `sequential`, how near to par a win rate counts as equal. By default 0.01, which is one point.
        matches: Play this many whole matches in place of `games`, rounded up to a multiple of the players.
        keep: How many of the first games to return in `Result.kept`, up to 1,000.
        per_deal: Return each deal's outcomes in `Result.per_deal`, for up to 10 million games.
        fixed_order: Keep a list of opponents in its order round the table, after `agent`. The deal still rotates.

    Keyword Args:
        threads: The most cores to use. By default all. It changes no figure.
        progress: Called now and then with the games done and the games in all. If it has a parameter `interval`,
            a sequential test gives it the interval of the difference so far.
        processes: With True, a slow agent plays in processes, where Python's lock cannot hold it up. It changes no
            figure. Give agents by name, and guard a script with `if __name__ == "__main__":`.
        ray: Play on the Ray cluster at this address, with agents given by name. It changes no figure.
        concurrency: For a bot that waits: keep up to this many calls in flight, each from another deal, up to 1,024.
            All numbers give the same figures. With None, the deals are the same, but random agents draw differently.
        on_illegal: An illegal answer is to "raise", the default, give way to a "random" move, or "forfeit" the game.
        resume: A folder in which finished games are kept as they go. The same call carries on from there.

    Raises:
        AgentError: An agent raised, or picked an illegal action.
        InputError: An argument is wrong, or an agent cannot be loaded.
    """
    games, margin = games_and_margin(games, GAMES, sequential, margin)
    most = MAX_GAMES_WITH_OUTCOMES if flag("per_deal", per_deal) else MAX_GAMES
    schedule = schedule_for(opponents, rules, games, seed, most)
    schedule = replace(schedule, fixed_order=flag("fixed_order", fixed_order), per_deal=per_deal, margin=margin)
    if matches is not None:
        if sequential:
            raise InputError("A sequential test is of games. Leave matches out.")
        players = schedule.rules.players
        groups = math.ceil(count("matches", matches, 1, most // players) / players)
        schedule = replace(schedule, deals=groups * players, matches=matches)
    options, keep = Options(keywords), count("keep", keep, 0, MAX_KEPT)
    return until_decided(evaluations([agent], opponents, schedule, options, keep), lambda look: look[0], options)


def schedule_for(opponents: Opponents, rules: Rules | None, games: int, seed: int, most: int = MAX_GAMES) -> Schedule:
    """The games that these arguments of `evaluate` ask for. More than `most` are refused."""
    agents_given = len(opponents) + 1 if _is_list(opponents) else None
    rules = Rules(players=agents_given or 2) if rules is None else checked_rules(rules)
    if agents_given not in (None, rules.players):
        raise InputError(f"A table of {rules.players} needs one agent for each seat, and {agents_given} were given.")
    lineup = range(rules.players) if agents_given else [0] + [1] * (rules.players - 1)
    return Schedule(rules, lineup, math.ceil(count("games", games, 1, most) / rules.players), seed_or_fresh(seed))


def _is_list(opponents: Opponents) -> TypeGuard[Sequence[AgentLike]]:
    return isinstance(opponents, Sequence) and not isinstance(opponents, str)


def evaluations(
    candidates: Sequence[AgentLike], opponents: Opponents, schedule: Schedule, options: Options, keep: int = 0
) -> Generator[list["Result"]]:
    """Each candidate's result on the same deals: at the end, and in a sequential test after every block."""
    others, sequential = opponents if _is_list(opponents) else [opponents], schedule.margin is not None
    facts = pick(schedule, "games", "matches", "seed", "fixed_order") | {"compared": len(candidates) > 1}
    loaded = load_agents([*candidates, *others], schedule.rules, options, **facts, sequential=sequential)
    tables = [[candidate, *loaded[len(candidates) :]] for candidate in loaded[: len(candidates)]]
    logs = [WorkLog(options.folder, f"games-{index}") for index in range(len(tables))]
    tallies, total = [Tally(agents, schedule, keep) for agents in tables], len(tables) * schedule.games
    blocks = play_deals(tables, schedule, options, logs, lambda done: options.progress(done, total))
    with contextlib.closing(blocks):
        for block in blocks:
            for tally, played in zip(tallies, block, strict=True):
                tally.add(played)
            if sequential or tally.games == schedule.games:
                yield [tally.result(options.on_illegal) for tally in tallies]


class Tally:
    """An evaluation so far: sums over the blocks that some agents have played."""

    def __init__(self, agents: Sequence[Agent], schedule: Schedule, keep: int = 0) -> None:
        self._agents, self._schedule, self._keep, self._hashes = agents, schedule, keep, played_hashes(agents)
        self._moments: list[dict[str, Moments]] = [collections.defaultdict(Moments) for _ in agents]
        self._illegal = np.zeros((len(agents), 2), np.int64)
        self._habits = np.zeros((len(agents), len(HABITS), 2), np.int64)
        self._kept: list[tuple[Game, list[str]]] = []
        self._outcomes: list[tuple[np.ndarray, ...]] = []
        self.games = self._cut_off = 0

    def add(self, played: PlayedGames) -> None:
        players, samples = played.rules.players, _samples(played, bool(self._schedule.matches))
        for figure, by_agent in samples.items():
            for moments, values in zip(self._moments, by_agent, strict=True):
                moments[figure] += Moments.of(values, self._schedule.margin is not None)
        self._illegal += played.illegal
        self._habits += played.habits
        self.games += len(played.seeds)
        cut_off = ~played.won.any(1)
        self._cut_off += int(cut_off.sum())
        if self._schedule.per_deal:
            columns = (np.ascontiguousarray(samples[figure].T) for figure in ("wins", "glasses", "drinks_reward"))
            self._outcomes.append((played.seeds[::players], *columns, cut_off.reshape(-1, players).mean(1)))
        self._kept += [played.replay(game) for game in range(min(self._keep - len(self._kept), len(played.seeds)))]

    def result(self, on_illegal: str) -> "Result":
        schedule, outcomes = self._schedule, self._outcomes
        standings = [self._standing(index) for index in range(len(self._agents))]
        return Result(
            standings[0].win_rate,
            standings[0].ci95,
            standings[0].reward,
            standings[0].reward_ci95,
            schedule.rules,
            schedule.seed,
            self.games,
            schedule.deals if schedule.matches else None,
            self._cut_off,
            standings,
            self._kept,
            self._hashes,
            DealOutcomes(*map(np.concatenate, zip(*outcomes, strict=True))) if outcomes else None,
            on_illegal,
            schedule.fixed_order,
            schedule.margin,
        )

    def _standing(self, index: int) -> "Standing":
        agent, moments, players = self._agents[index], self._moments[index], self._schedule.rules.players
        illegal, decisions = self._illegal[index].tolist()
        matches, glasses = moments.get("matches"), moments["glasses"].interval()
        seats = [moments[f"seat {seat}"] for seat in range(players)]
        counts = zip(HABITS, self._habits[index].tolist(), strict=True)
        return Standing(
            agent.name,
            win_rate=moments["wins"].mean,
            ci95=moments["wins"].rate_interval(),
            glasses=moments["glasses"].mean,
            glasses_ci95=glasses and (max(glasses[0], 0.0), glasses[1]),
            drinks_reward=moments["drinks_reward"].mean,
            drinks_reward_ci95=moments["drinks_reward"].interval(),
            by_position=[seat.mean for seat in seats],
            by_position_ci95=[seat.rate_interval() for seat in seats],
            match_rate=matches.mean if matches else None,
            match_ci95=matches.rate_interval() if matches else None,
            style={habit: {"times": times, "chances": chances} for habit, (times, chances) in counts},
            illegal=illegal,
            decisions=decisions,
            reward=moments["rewards"].mean,
            reward_ci95=moments["rewards"].rate_interval(least=-1 / (players - 1)),
            identity=identity_of(agent),
        )


def _samples(played: PlayedGames, matches: bool) -> dict[str, np.ndarray]:
    """For each figure of a `Standing`, (agents, samples): an independent one for each deal or group of matches."""
    players, won, glasses = played.rules.players, played.won, played.half_glasses / GLASS
    drinks = (glasses.sum(1, keepdims=True) - glasses) / (players - 1) - glasses
    by_game = {"wins": won, "rewards": played.rewards, "glasses": glasses, "drinks_reward": drinks}
    samples = {figure: played.per_deal(values) for figure, values in by_game.items()}
    for seat in range(players):
        samples[f"seat {seat}"] = played.per_deal(won & (np.arange(players) == seat)) * players  # it has a seat in turn
    if matches:
        samples["matches"] = np.array([_match_shares(played, agent) for agent in range(len(played.names))])
    return samples


def _match_shares(played: PlayedGames, agent: int) -> np.ndarray:
    """The share of each group of matches that an agent won.

    A player keeps one chair for a match of N games, while seats count from each game's mano. A group is N deals in N
    rotations each. Those make N matches, in which each chair holds every hand.
    """
    players = played.rules.players
    match, deal, chair = np.ogrid[:players, :players, :players]
    rotation = (match - deal) % players  # that of each match's game on each deal: the mano moves up one chair a game

    def by_chair(values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, players, players, players)[:, deal, rotation, (chair + rotation) % players].sum(2)

    winners = match_winners(by_chair(played.won), by_chair(played.half_glasses))
    chairs = by_chair(played.seating == agent) > 0
    return (winners / winners.sum(-1, keepdims=True) * chairs).sum((1, 2)) / chairs.sum((1, 2))


@dataclass(frozen=True)
class Standing:
    """One agent's results. Where it fills several seats, they are those of one such seat, on average.

    Each `ci95` is the 95% interval of the field above it, as (low, high). One deal gives none for glasses or drinks.
    """

    name: str
    win_rate: float
    """The share of games won, from 0 to 1. A game that is cut off is won by nobody."""
    ci95: Interval
    glasses: float
    """Whole glasses a game."""
    glasses_ci95: Interval | None
    drinks_reward: float
    """The mean of the other seats' glasses less its own, a game."""
    drinks_reward_ci95: Interval | None
    by_position: list[float]
    """The win rate as the mano, which starts, as the seat after it, and so on."""
    by_position_ci95: list[Interval]
    match_rate: float | None
    """The share of matches won, when matches were played."""
    match_ci95: Interval | None
    style: dict[str, dict[str, int]]
    """For each habit, its `times` and its `chances`."""
    illegal: int
    """How many of its answers were illegal, in all its seats."""
    decisions: int
    """How many answers it gave. Forced moves are not counted."""
    reward: float
    """The mean `win` reward. With two players that is the share of games won less the share lost."""
    reward_ci95: Interval
    identity: str | None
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
class Result(Tested):
    """What `evaluate` returns. `win_rate`, `ci95`, `reward` and `reward_ci95` are those of the first `Standing`."""

    win_rate: float
    ci95: Interval
    reward: float
    reward_ci95: Interval
    rules: Rules
    seed: int
    games: int
    """The games played, those cut off included."""
    matches: int | None
    cut_off: int
    """The games with no winner: they reached `rules.max_steps`, or on a small deck nobody could play."""
    standings: list[Standing]
    """One for each agent, in the order given."""
    kept: list[tuple[Game, list[str]]]
    """The first games, if any were asked for, each with the name in every seat."""
    sha256: dict[str, str]
    """The hash of each agent's file as it played, by the agent's name, and of the user's other code, by its path."""
    per_deal: DealOutcomes | None = field(repr=False, compare=False)
    on_illegal: str
    fixed_order: bool
    margin: float | None

    @property
    def par(self) -> float:
        """Each seat's win rate among equals, if every game has a winner."""
        return 1 / self.rules.players

    @property
    def even_share(self) -> float:
        """Each seat's win rate among equals in these games: par, lowered by the share that was cut off."""
        return self.par * (1 - self.cut_off / self.games)

    @property
    def difference_ci95(self) -> Interval:
        """Of the win rate less the even share. That is in proportion to the reward, however many games are cut off."""
        return self.reward_ci95[0] * (1 - self.par), self.reward_ci95[1] * (1 - self.par)

    @property
    def all_cut_off(self) -> bool:
        return self.cut_off == self.games

    @property
    def labels(self) -> list[str]:
        """The agents' names, with any that repeat numbered, as in "ppo (1)" and "ppo (2)"."""
        return distinct([standing.name for standing in self.standings])

    @property
    def verdict(self) -> str:
        """Whether the first agent's difference from an even share is real."""
        first = self.standings[0]
        name, rate, (low, high), even = self.labels[0], first.win_rate, first.ci95, self.even_share
        if first.match_rate is not None and first.match_ci95:
            name, rate, (low, high), even = f"in matches, {name}", first.match_rate, first.match_ci95, self.par
        mark = "par" if even > self.par - 0.0005 else f"an even share of the finished games ({even:.1%})"
        ci95 = (low - even, high - even) if self.margin is None else self.difference_ci95
        return self.with_decision(reports.verdict(name, mark, rate - even, ci95))

    def as_dict(self) -> Fields:
        figures = pick(self, "games", "win_rate", "ci95", "reward", "reward_ci95", "par", "even_share", "verdict")
        figures |= pick(self, "cut_off", "matches", "rules", "seed", "on_illegal", "fixed_order") | self.test_fields()
        return figures | {"agents": list(map(asdict, self.standings))} | reports.provenance(self.sha256)

    def rows(self) -> list[Fields]:
        rows = []
        for label, agent in zip(self.labels, self.standings, strict=True):
            row = {"agent": label} | with_interval("win_rate", agent.win_rate, agent.ci95)
            row |= pick(self, "par", "games", "cut_off", "matches", "seed") | asdict(self.rules)
            row |= with_interval("glasses", agent.glasses, agent.glasses_ci95)
            row |= with_interval("drinks_reward", agent.drinks_reward, agent.drinks_reward_ci95)
            row |= with_interval("match_rate", agent.match_rate, agent.match_ci95)
            for seat, rate in enumerate(agent.by_position):
                row |= with_interval(f"position_{seat}", rate, agent.by_position_ci95[seat])
            row |= {f"{habit}_{key}": counts[key] for habit, counts in agent.style.items() for key in counts}
            row |= {"sha256": self.sha256.get(label, self.sha256.get(agent.name))} | reports.version_columns()
            row |= pick(self, "even_share", "on_illegal") | with_interval("reward", agent.reward, agent.reward_ci95)
            rows.append(row | pick(self, "fixed_order") | pick(agent, "illegal", "decisions", "identity"))
        return [rows[0] | self.test_fields(), *(row | dict.fromkeys(self.test_fields()) for row in rows[1:])]

    def blocks(self) -> list[Block]:
        def share(times: int, chances: int) -> str:
            return f"{times / chances:.1%} of {chances:,}" if chances else "no opportunity"

        columns = list(map(self._column, self.standings))
        figures = [[heading, *(column[heading] for column in columns)] for heading in columns[0]]
        seen = [habit for habit in HABITS if any(agent.style[habit]["chances"] for agent in self.standings)]
        habits = [[HABITS[habit], *(share(**agent.style[habit]) for agent in self.standings)] for habit in seen]
        matches = f" in {self.matches:,} matches" if self.matches else ""
        games = f"{self.games:,} games{matches}, {self.cut_off:,} cut off{', in a fixed order' * self.fixed_order}"
        return [
            f"{reports.table_in_words(self.rules)}: {games}, seed {self.seed}.",
            f"{reports.par_in_words(self.par, self.even_share)} Figures are for one seat, with 95% intervals.",
            Grid(["", *self.labels], figures),
            *([Grid(["Habit (share of opportunities)", *self.labels], habits)] if habits else []),
            self.verdict,
        ]

    def _column(self, agent: Standing) -> dict[str, str]:
        """One agent's cells in the table, by the heading of their row."""
        cells = {"Games won": percent(agent.win_rate, agent.ci95)}
        for seat, rate in enumerate(agent.by_position):
            heading = f"  {seat} seat{'s' * (seat > 1)} after the mano" if seat else "  as the mano"
            cells[heading] = percent(rate, agent.by_position_ci95[seat])
        if agent.match_rate is not None:
            cells["Matches won"] = percent(agent.match_rate, agent.match_ci95)
        cells["Win reward"] = estimate(agent.reward, agent.reward_ci95, "+.3f")
        cells["Glasses a game"] = estimate(agent.glasses, agent.glasses_ci95, ".2f")
        cells["Drinks reward"] = estimate(agent.drinks_reward, agent.drinks_reward_ci95, ".2f")
        if self.on_illegal != "raise":
            cells[reports.ILLEGAL_HEADINGS[self.on_illegal]] = reports.out_of(agent.illegal, agent.decisions)
        return cells
