"""All pairs of some agents, on the same deals, and the ratings that follow."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..agents.foreign import AgentError
from ..agents.loading import SNAPSHOTS, AgentSource, file_hashes, snapshots
from ..envs.rules import Rules
from ..support.checks import InputError, whole
from ..support.jobs import Failure, Job, run_jobs
from ..support.seeds import seed_or_fresh
from .duplicate import play_deals
from .evaluation import MAX_GAMES
from .reports import provenance, with_interval
from .stats import Moments, rate_with_intervals

MAX_AGENTS = 64
MAX_SNAPSHOTS = 10
BLOCKS = 200


@dataclass(frozen=True)
class Tournament:
    """Agents are in the order given. In the tables, the row's agent sits alone among the column's."""

    names: list[str]
    rules: Rules
    games: int
    seed: int
    win_rates: np.ndarray
    win_rates_ci95: np.ndarray
    ratings: np.ndarray
    ratings_ci95: np.ndarray
    sha256: dict[str, str]

    @property
    def ranking(self) -> list[int]:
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
        """The names, with those of snapshots shortened."""
        labels, runs = list(self.names), self.over_training
        for run, points in runs.items():
            for steps, place in points:
                labels[place] = f"{Path(run).name if len(runs) == 1 else run} at {steps / 1e6:.3g}M"
        return labels

    def report(self) -> dict[str, Any]:
        head = {"agents": self.names, "rules": asdict(self.rules), "games": self.games, "seed": self.seed}
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        tables = {name: np.ma.masked_invalid(value).tolist() for name, value in arrays.items()}  # null on the diagonal
        return head | tables | provenance(self.sha256)

    def rows(self) -> list[dict[str, Any]]:
        """One row for each agent and opponent."""
        return [
            {"agent": self.names[one], "opponent": self.names[other]}
            | with_interval("win_rate", self.win_rates[one, other], tuple(self.win_rates_ci95[one, other]))
            | with_interval("rating", self.ratings[one], tuple(self.ratings_ci95[one]))
            | {"games": self.games, "seed": self.seed, **asdict(self.rules)}
            for one, other in itertools.permutations(self.ranking, 2)
        ]


def entrants(names: Sequence[str]) -> list[str]:
    """A snapshots folder, or a run folder given alone, stands for up to MAX_SNAPSHOTS of its snapshots."""
    found = []
    for name in names:
        path = Path(name).expanduser()
        if path.is_dir() and (path.name == SNAPSHOTS or len(names) == 1):
            taken = snapshots(path.parent if path.name == SNAPSHOTS else path)
            if len(taken) < 1 + (len(names) == 1):
                raise InputError(
                    f"{name} holds too few snapshots. Train for longer, or with a smaller --snapshot-every."
                )
            evenly = np.linspace(0, len(taken) - 1, min(len(taken), MAX_SNAPSHOTS)).round().astype(int)
            found += [str(taken[place][1]) for place in evenly]
        else:
            found.append(name)
    return found


def tournament(
    sources: Sequence[AgentSource],
    rules: Rules,
    games: int,
    seed: int,
    workers: int | None = None,
    ray: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Tournament:
    """Play `games` games for each pair; beyond two players, that many with each of the two alone."""
    names, players = [source.name for source in sources], rules.players
    if not 2 <= len(names) <= MAX_AGENTS:
        raise InputError(f"A tournament takes 2 to {MAX_AGENTS} agents, not {len(names)}.")
    deals, seed = -(-whole("games", games, 1, MAX_GAMES) // players), seed_or_fresh(seed)
    for source in sources:
        source.load()  # so that a bad name is refused before any work starts

    count, blocks = len(names), min(BLOCKS, deals)
    pairs = list((itertools.combinations if players == 2 else itertools.permutations)(range(count), 2))
    jobs = [Job(_play_pair, ([sources[a], sources[b]], rules, deals, seed, blocks)) for a, b in pairs]
    results = {}
    for index, result in run_jobs(jobs, workers, ray):
        if isinstance(result, Failure):
            one, other = pairs[index]
            raise AgentError(f"{names[one]} against {names[other]}: {result.reason}", record=result.record)
        results[index] = result
        if progress:
            progress(len(results), len(jobs))

    wins = np.zeros((blocks, count, count))
    rates, intervals = np.full((count, count), np.nan), np.full((count, count, 2), np.nan)
    for index, pair in enumerate(pairs):
        for side, (one, other) in enumerate([pair, pair[::-1]]):
            by_block, shares = results[index][side]
            wins[:, one, other] += by_block
            if side == 0 or players == 2:
                rates[one, other], intervals[one, other] = shares.mean, shares.rate_interval()
    return Tournament(
        names, rules, deals * players, seed, rates, intervals, *rate_with_intervals(wins, seed), file_hashes(sources)
    )


def _play_pair(
    sources: Sequence[AgentSource], rules: Rules, deals: int, seed: int, blocks: int
) -> list[tuple[np.ndarray, Moments]]:
    """For the lone agent and then for the others: the wins of one seat in each block of deals, and its shares."""
    agents, players = [source.load() for source in sources], rules.players
    sides, done = [(np.zeros(blocks), Moments()) for _ in agents], 0
    for chunk in play_deals(agents, [0] + [1] * (players - 1), rules, deals, seed, threads=1):
        for side, (by_block, moments) in enumerate(sides):
            shares = chunk.per_deal(side, chunk.won)
            np.add.at(by_block, (done + np.arange(len(shares))) % blocks, shares * players)
            sides[side] = by_block, moments + Moments.of(shares)
        done += len(shares)
    return sides
