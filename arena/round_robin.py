"""All pairs of some agents, on the same deals, and the ratings that follow."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..agents.base import Agent
from ..agents.loading import SNAPSHOTS, snapshots
from ..envs.rules import Rules, checked_rules
from ..envs.seating.answers import AgentError
from ..envs.trees.tree import solvable
from ..support.checks import InputError, brief, count, flag
from ..support.files import expand_home
from ..support.jobs import Failure, Job, run_jobs
from ..support.seeds import seed_or_fresh
from .evaluation import MAX_GAMES, load_for
from .exact import exact_tournament
from .results import Tournament, pairings
from .runner.duplicate import play_deals
from .runner.identity import distinct, identity_of, load_in_worker, played_hashes
from .runner.playing import Playing
from .runner.resuming import WorkLog
from .stats import Moments, rate_with_intervals

GAMES = 10_000
MAX_AGENTS, MAX_EXACT_AGENTS = 64, 1000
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
    agents: Sequence[Any],
    rules: Rules | None = None,
    games: int | None = None,
    seed: int = 0,
    *,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    processes: bool = False,
    ray: str | None = None,
    concurrency: int | None = None,
    on_illegal: str = "raise",
    resume: str | os.PathLike[str] | None = None,
    exact: bool = False,
) -> Any:
    """Play all pairs of some agents on the same deals. Returns a `Tournament`: win rates, payoffs and ratings.

    Args:
        agents: From 2 to 64, in any form that `evaluate` takes.
        rules: The table. By default, two players.
        games: For each pair, rounded up to whole deals. Beyond two players, that many with each of the two alone.
            By default 10,000.
        seed: Governs the deals, the agents' own chance and the bootstrap.
        progress: Called with the pairings done and the pairings in all.
        processes, ray: Play each pairing in a process of its own, or on a Ray cluster. Give the agents by name.
        threads, concurrency, on_illegal, resume: As for `evaluate`.
        exact: On a small deck, play no games, and return only `names`, `rules`, `payoffs` and `fixed_choices`, from
            the game's tree. It takes up to 1,000 agents, of the kinds that `exploitability` takes.
    """
    playing = Playing(threads, processes, ray, concurrency, on_illegal, resume)
    rules = Rules() if rules is None else checked_rules(rules)
    fewest, most = (1, MAX_EXACT_AGENTS) if flag("exact", exact) else (2, MAX_AGENTS)
    if not isinstance(agents, list | tuple) or not fewest <= len(agents) <= most:
        raise InputError(f"A tournament takes a list of {fewest} to {most} agents, not {brief(agents)}.")
    if exact:
        if games is not None or progress or playing != Playing():
            raise InputError("exact=True plays no games. Give only the agents, the rules and perhaps a seed.")
        solvable(rules)
        return exact_tournament(load_for(agents, rules, playing), rules, seed_or_fresh(seed))
    players, seed = rules.players, seed_or_fresh(seed)
    deals = -(-count("games", GAMES if games is None else games, 1, MAX_GAMES) // players)
    loaded = load_for(agents, rules, playing, games=deals * players, seed=seed)
    names, hashes = [agent.name for agent in loaded], played_hashes(loaded)

    size, blocks = len(names), min(BLOCKS, deals)
    pairs = pairings(size, players)
    results: dict[int, _Pairing] = {}
    for index, result in _play_pairs(loaded, pairs, playing, (rules, deals, seed)):
        results[index] = result
        if progress:
            progress(len(results), len(pairs))

    illegal = np.zeros((size, 2), np.int64)
    payoffs, payoffs_ci95 = np.zeros((size, size)), np.zeros((size, size, 2))
    wins, cut_off = np.zeros((blocks, size, size)), np.zeros((size, size), np.int64)
    rates, intervals = np.full((size, size), np.nan), np.full((size, size, 2), np.nan)
    for index, pair in enumerate(pairs):
        for side, (one, other) in enumerate([pair, pair[::-1]]):
            wins[:, one, other] += results[index].wins[side]
            illegal[one] += results[index].illegal[side]
            if side == 0 or players == 2:
                shares, cut_off[one, other] = results[index].shares[side], results[index].cut_off
                rates[one, other], intervals[one, other] = shares.mean, shares.rate_interval()
                rewards = results[index].rewards[side]
                payoffs[one, other] = rewards.mean
                payoffs_ci95[one, other] = rewards.interval_within(-1 / (players - 1), 1.0)
    ratings, ratings_ci95 = rate_with_intervals(wins, seed)
    return Tournament(
        names,
        rules,
        games=deals * players,
        seed=seed,
        win_rates=rates,
        win_rates_ci95=intervals,
        ratings=ratings,
        ratings_ci95=ratings_ci95,
        sha256=hashes,
        identities=[identity_of(agent) for agent in loaded],
        cut_off_by_pairing=cut_off,
        on_illegal=on_illegal,
        illegal=illegal[:, 0],
        decisions=illegal[:, 1],
        payoffs=payoffs,
        payoffs_ci95=payoffs_ci95,
    )


class _Pairing(NamedTuple):
    """The results of one seat of the lone agent, and then of one seat of the other."""

    wins: np.ndarray
    """(2, blocks): the wins in each block of deals."""
    shares: list[Moments]
    """Of the share of each deal's games that it won."""
    rewards: list[Moments]
    """Of its mean `win` reward in each deal."""
    cut_off: int
    illegal: np.ndarray
    """As in a `Chunk`."""


def _play_pairs(
    agents: Sequence[Agent], pairs: Sequence[tuple[int, int]], playing: Playing, terms: tuple[Rules, int, int]
) -> Iterator[tuple[int, _Pairing]]:
    """Each pairing's index and results, as they finish. `terms` are the rules, the deals and the seed."""
    folders = [playing.folder and playing.folder / f"{one}-{other}" for one, other in pairs]
    if not playing.processes and not playing.ray:
        for index, pair in enumerate(pairs):
            yield index, _play_pair([agents[place] for place in pair], playing, *terms, folder=folders[index])
        return
    on_one_core = Playing(threads=1, on_illegal=playing.on_illegal)
    sources = [(agent.loaded_from, identity_of(agent)) for agent in agents]
    jobs = [
        Job(_play_pair, ([sources[place] for place in pair], on_one_core, *terms), folder)
        for pair, folder in zip(pairs, folders, strict=True)
    ]
    for index, result in run_jobs(jobs, playing.threads, playing.ray):
        if isinstance(result, Failure):
            labels = distinct([agent.name for agent in agents])
            pair_in_words = " against ".join(labels[place] for place in pairs[index])
            raise AgentError(f"{pair_in_words}: {result.reason}", record=result.record)
        yield index, result


def _play_pair(
    pair: Sequence[Any], playing: Playing, rules: Rules, deals: int, seed: int, folder: Path | None = None
) -> _Pairing:
    agents = [agent if isinstance(agent, Agent) else load_in_worker(*agent) for agent in pair]
    players, blocks = rules.players, min(BLOCKS, deals)
    wins, moments, illegal = np.zeros((2, blocks)), [Moments(), Moments()], np.zeros((2, 2), np.int64)
    rewards = [Moments(), Moments()]
    cut_off = done = 0
    for chunk in play_deals(agents, [0] + [1] * (players - 1), rules, deals, seed, playing, log=WorkLog(folder)):
        illegal += chunk.illegal
        for side in range(2):
            shares = chunk.per_deal(side, chunk.won)
            np.add.at(wins[side], (done + np.arange(len(shares))) % blocks, shares * players)
            moments[side] += Moments.of(shares)
            rewards[side] += Moments.of(chunk.per_deal(side, chunk.rewards))
        cut_off, done = cut_off + chunk.cut_off, done + len(shares)
    return _Pairing(wins, moments, rewards, cut_off, illegal)
