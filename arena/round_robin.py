"""All pairs of some agents, on the same deals, and the ratings that follow."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..agents.loading import SNAPSHOTS, AgentSource, snapshots
from ..envs.answers import AgentError
from ..envs.rules import Rules
from ..support.checks import InputError, count
from ..support.files import expand_home
from ..support.jobs import Failure, Job, run_jobs
from ..support.seeds import seed_or_fresh
from .duplicate import Playing, play_deals
from .evaluation import MAX_GAMES
from .identity import distinct, input_hashes
from .results import Tournament, pairings
from .stats import Moments, rate_with_intervals

MAX_AGENTS = 64
MAX_SNAPSHOTS = 10
BLOCKS = 200  # the bootstrap resamples blocks of deals


def entrants(names: Sequence[str]) -> list[str]:
    """A snapshots folder, or a run folder given alone, stands for up to MAX_SNAPSHOTS of its snapshots."""
    found = []
    for name in names:
        path = expand_home(name)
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
    """Play all pairs of some agents on the same deals, and rate them.

    Args:
        sources: The agents, from `read_agent`. Their files are not read again.
        rules: The table.
        games: For each pair, rounded up to whole deals. Beyond two players, that many with each of the two alone.
        seed: Governs the deals, the agents' own chance and the bootstrap.
        workers: The most pairings to play at once. It changes no figure.
        ray: The address of a Ray cluster to play on, in place of local processes.
        progress: Called with the pairings done and the pairings in all.
    """
    names, players = [source.name for source in sources], rules.players
    if not 2 <= len(names) <= MAX_AGENTS:
        raise InputError(f"A tournament takes 2 to {MAX_AGENTS} agents, not {len(names)}.")
    deals, seed = -(-count("games", games, 1, MAX_GAMES) // players), seed_or_fresh(seed)
    for source in sources:
        source.load()  # so that a bad name is refused before any work starts

    agents, blocks = len(names), min(BLOCKS, deals)
    pairs = pairings(agents, players)
    jobs = [Job(_play_pair, ([sources[one], sources[other]], rules, deals, seed, blocks)) for one, other in pairs]
    results: dict[int, _Pairing] = {}
    for index, result in run_jobs(jobs, workers, ray):
        if isinstance(result, Failure):
            pair_in_words = " against ".join(distinct(names)[agent] for agent in pairs[index])
            raise AgentError(f"{pair_in_words}: {result.reason}", record=result.record)
        results[index] = result
        if progress:
            progress(len(results), len(jobs))

    wins, cut_off = np.zeros((blocks, agents, agents)), np.zeros((agents, agents), np.int64)
    rates, intervals = np.full((agents, agents), np.nan), np.full((agents, agents, 2), np.nan)
    for index, pair in enumerate(pairs):
        for side, (one, other) in enumerate([pair, pair[::-1]]):
            wins[:, one, other] += results[index].wins[side]
            if side == 0 or players == 2:
                shares, cut_off[one, other] = results[index].shares[side], results[index].cut_off
                rates[one, other], intervals[one, other] = shares.mean, shares.rate_interval()
    ratings, hashes = rate_with_intervals(wins, seed), input_hashes(names, sources)
    return Tournament(names, rules, deals * players, seed, rates, intervals, *ratings, hashes, cut_off)


class _Pairing(NamedTuple):
    """The results of one seat of the lone agent, and then of one seat of the other."""

    wins: np.ndarray
    """(2, blocks): the wins in each block of deals."""
    shares: list[Moments]
    """Of the share of each deal's games that it won."""
    cut_off: int


def _play_pair(sources: Sequence[AgentSource], rules: Rules, deals: int, seed: int, blocks: int) -> _Pairing:
    agents, players = [source.load() for source in sources], rules.players
    wins, moments, cut_off, done = np.zeros((2, blocks)), [Moments(), Moments()], 0, 0
    for chunk in play_deals(agents, [0] + [1] * (players - 1), rules, deals, seed, Playing(threads=1)):
        for side in range(2):
            shares = chunk.per_deal(side, chunk.won)
            np.add.at(wins[side], (done + np.arange(len(shares))) % blocks, shares * players)
            moments[side] += Moments.of(shares)
        cut_off, done = cut_off + chunk.cut_off, done + len(shares)
    return _Pairing(wins, moments, cut_off)
