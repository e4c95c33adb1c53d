"""All pairs of some agents, on the same deals, and the ratings that follow."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from ..agents.base import Agent
from ..agents.loading import SNAPSHOTS, AgentLike
from ..envs.rules import Rules, checked_rules
from ..envs.trees.tree import solvable
from ..support.checks import InputError, brief, flag
from ..support.seeds import seed_or_fresh
from . import reports
from .evaluation import Result, Tally, schedule_for
from .exact import ExactTournament, exact_tournament
from .reports import Block, Fields, Grid, Report, pick, with_interval
from .runner.duplicate import Schedule, play_deals
from .runner.executor import Executor, Task
from .runner.identity import distinct, identity_of, load_agents, played_hashes
from .runner.options import Keywords, Options
from .runner.resuming import WorkLog
from .stats import bootstrap_ratings

GAMES = 10_000
MAX_AGENTS, MAX_EXACT_AGENTS = 64, 1000
BOOTSTRAP_BLOCKS = 200  # the deals are resampled in this many groups


def tournament(
    agents: Sequence[AgentLike],
    rules: Rules | None = None,
    games: int | None = None,
    seed: int = 0,
    *,
    exact: bool = False,
    **keywords: Unpack[Keywords],
) -> "Tournament | ExactTournament":
    """Play all pairs of some agents on the same deals. Returns a `Tournament`: win rates, payoffs and ratings.

    Args:
        agents: From 2 to 64, in any form that `evaluate` takes.
        rules: The table. By default, two players.
        games: For each pair, rounded up to whole deals. Beyond two players, that many with each of the two alone.
            By default 10,000.
        seed: Governs the deals, the agents' own chance and the bootstrap.
        exact: On a small deck, play no games, and return only `names`, `rules`, `payoffs` and `fixed_choices`, from
            the game's tree. It takes up to 1,000 agents, of the kinds that `exploitability` takes.
        progress: Called with the pairings done and the pairings in all.
        processes, ray: Play each pairing in a process of its own, or on a Ray cluster. Give the agents by name.
        threads, concurrency, on_illegal, resume: As for `evaluate`.
    """
    options, rules = Options(keywords), Rules() if rules is None else checked_rules(rules)
    fewest, most = (1, MAX_EXACT_AGENTS) if flag("exact", exact) else (2, MAX_AGENTS)
    if not isinstance(agents, list | tuple) or not fewest <= len(agents) <= most:
        raise InputError(f"A tournament takes a list of {fewest} to {most} agents, not {brief(agents)}.")
    if exact:
        if games is not None or vars(options) != vars(Options({})):
            raise InputError("exact=True plays no games. Give only the agents, the rules and perhaps a seed.")
        solvable(rules)
        return exact_tournament(load_agents(agents, rules, options), rules, seed_or_fresh(seed))

    schedule = schedule_for(agents[1], rules, GAMES if games is None else games, seed)  # the same for every pair
    loaded = load_agents(agents, rules, options, **pick(schedule, "games", "seed", "fixed_order"))
    names, hashes, size = [agent.name for agent in loaded], played_hashes(loaded), len(loaded)
    pairs = list((itertools.permutations if rules.players > 2 else itertools.combinations)(range(size), 2))
    labels, executor = distinct(names), Executor(options, worth_processes=True)
    in_pairing = Options({"threads": 1, "on_illegal": options.on_illegal}) if executor.uses_workers else options
    done = itertools.count(1)
    outcomes = executor.map(
        Task(
            f"{labels[one]} against {labels[other]}",
            partial(_play_pairing, schedule, in_pairing),
            agents=[loaded[one], loaded[other]],
            folder=options.folder and options.folder / f"{one}-{other}",
            on_done=lambda _: options.progress(next(done), len(pairs)),
        )
        for one, other in pairs
    )

    wins = np.zeros((min(BOOTSTRAP_BLOCKS, schedule.deals), size, size))
    illegal, cut_off = np.zeros((size, 2), np.int64), np.zeros((size, size), np.int64)
    rates, rates_ci95 = np.full((size, size), np.nan), np.full((size, size, 2), np.nan)
    payoffs, payoffs_ci95 = np.zeros((size, size)), np.zeros((size, size, 2))
    for pair, (result, by_block) in zip(pairs, outcomes, strict=True):
        for side, (cell, own) in enumerate(zip([pair, pair[::-1]], result.standings, strict=True)):
            wins[:, *cell] += by_block[:, side]
            illegal[cell[0]] += own.illegal, own.decisions
            if side == 0 or rules.players == 2:  # a cell is that of the agent who sits alone
                cut_off[cell] = result.cut_off
                rates[cell], rates_ci95[cell] = own.win_rate, own.ci95
                payoffs[cell], payoffs_ci95[cell] = own.reward, own.reward_ci95
    return Tournament(
        names,
        rules,
        schedule.games,
        schedule.seed,
        rates,
        rates_ci95,
        *bootstrap_ratings(wins, schedule.seed),
        payoffs,
        payoffs_ci95,
        total_games=schedule.games * len(pairs),
        cut_off=sum(int(cut_off[pair]) for pair in pairs),
        cut_off_by_pairing=cut_off,
        illegal=illegal[:, 0],
        decisions=illegal[:, 1],
        on_illegal=options.on_illegal,
        identities=[identity_of(agent) for agent in loaded],
        sha256=hashes,
    )


def _play_pairing(
    schedule: Schedule, options: Options, *agents: Agent, folder: Path | None = None
) -> tuple[Result, np.ndarray]:
    """The result, with the lone agent first, and (blocks, 2): the games that one seat of each won in each block."""
    tally, by_block = Tally(agents, schedule), np.zeros((min(BOOTSTRAP_BLOCKS, schedule.deals), 2))
    with contextlib.closing(play_deals([agents], schedule, options, [WorkLog(folder)])) as blocks:
        for (played,) in blocks:
            wins = played.per_deal(played.won).T * played.rules.players
            np.add.at(by_block, (tally.games // played.rules.players + np.arange(len(wins))) % len(by_block), wins)
            tally.add(played)
    return tally.result(options.on_illegal), by_block


@dataclass(frozen=True)
class Tournament(Report):
    """What `tournament` returns. Agents are in the order given, and a row's agent sits alone among the column's.

    Each `ci95` has the 95% intervals of the field above it, along a last axis of (low, high).
    """

    names: list[str]
    rules: Rules
    games: int
    """The games of each pairing."""
    seed: int
    win_rates: np.ndarray
    """(agents, agents): the row's share of its games against the column. NaN on the diagonal."""
    win_rates_ci95: np.ndarray
    ratings: np.ndarray
    """(agents,): Bradley-Terry ratings on the Elo scale, with mean zero. Cut-off games play no part in them."""
    ratings_ci95: np.ndarray
    payoffs: np.ndarray
    """(agents, agents): the row's mean `win` reward against the column. It is 0 on the diagonal."""
    payoffs_ci95: np.ndarray
    total_games: int
    cut_off: int
    """How many of all the games ended with no winner."""
    cut_off_by_pairing: np.ndarray
    """(agents, agents): how many games ended with no winner."""
    illegal: np.ndarray
    """(agents,): how many of each one's `decisions` were illegal."""
    decisions: np.ndarray
    on_illegal: str
    identities: list[str | None]
    sha256: dict[str, str]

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
        """For each run with several snapshots here: their steps, and their indices among the agents."""
        runs: dict[str, list[tuple[int, int]]] = {}
        for index, path in enumerate(map(Path, self.names)):
            if path.parent.name == SNAPSHOTS and path.stem.isdecimal():
                runs.setdefault(str(path.parent.parent), []).append((int(path.stem), index))
        return {run: sorted(points) for run, points in runs.items() if len(points) > 1}

    @property
    def labels(self) -> list[str]:
        """The names, with those of snapshots shortened, and no two alike."""
        labels, runs = list(self.names), self.over_training
        for run, points in runs.items():
            for steps, index in points:
                labels[index] = f"{(len(runs) == 1 and Path(run).name) or run} at {steps / 1e6:.3g}M"
        return distinct(labels)

    def as_dict(self) -> Fields:
        figures = {"agents": self.names} | pick(self, "labels", "rules", "games", "seed", "total_games", "cut_off")
        figures |= pick(self, "on_illegal", "identities", "win_rates", "win_rates_ci95", "ratings", "ratings_ci95")
        figures |= pick(self, "cut_off_by_pairing", "illegal", "decisions", "payoffs", "payoffs_ci95", "even_shares")
        return figures | reports.provenance(self.sha256)

    def rows(self) -> list[Fields]:
        names, even_shares = distinct(self.names), self.even_shares
        return [
            {"agent": names[one], "opponent": names[other]}
            | with_interval("win_rate", self.win_rates[one, other], self.win_rates_ci95[one, other])
            | with_interval("rating", self.ratings[one], self.ratings_ci95[one])
            | {"games": self.games, "seed": self.seed, **asdict(self.rules)}
            | {"cut_off": self.cut_off_by_pairing[one, other], "even_share": even_shares[one, other]}
            for one, other in itertools.permutations(self.ranking, 2)
        ]

    def blocks(self) -> list[Block]:
        order, labels = self.ranking, self.labels
        notes = [f"{reports.table_in_words(self.rules)}: {self.games:,} games a pairing, seed {self.seed}."]
        if self.cut_off:
            finished = self.total_games - self.cut_off
            advice = f"The ratings rest on the other {finished:,}." if finished else "Raise --max-steps."
            notes.append(f"{self.cut_off:,} of all {self.total_games:,} games were cut off. {advice}")
        if heading := reports.ILLEGAL_HEADINGS.get(self.on_illegal):
            counts = zip(labels, map(reports.out_of, self.illegal, self.decisions), strict=True)
            notes.append(f"{heading}: {'; '.join(f'{label}, {rate}' for label, rate in counts)}.")
        par = reports.par_in_words(1 / self.rules.players, np.nanmin(self.even_shares), np.nanmax(self.even_shares))
        notes.append(f"Each row's rating, and its win rate (%) against the column's agent. {par}")

        headings, rows = ["Agent", "Elo (95% interval)", *(str(rank + 1) for rank in range(len(order)))], []
        for rank, one in enumerate(order, 1):
            rating = reports.estimate(self.ratings[one], self.ratings_ci95[one], "+.0f")
            rates = ["" if one == other else f"{100 * self.win_rates[one, other]:.1f}" for other in order]
            rows.append([f"{rank}. {labels[one]}", rating, *rates])
        return [*notes, Grid(headings, rows)]
