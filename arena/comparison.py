"""Whether one agent does better than another against a third, judged deal by deal."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ..envs.rules import Rules
from .evaluation import evaluate_each
from .results import Comparison, Result
from .runner.playing import Playing
from .stats import Interval, Moments

_GLASSES_AT_STAKE = 5  # about how far one game's drinks reward lies from the mean


def compare(
    a: Any,
    b: Any,
    against: Any = "heuristic",
    rules: Rules | None = None,
    games: int = 20_000,
    seed: int = 0,
    *,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    processes: bool = False,
    ray: str | None = None,
    concurrency: int | None = None,
    on_illegal: str = "raise",
    resume: str | os.PathLike[str] | None = None,
    fixed_order: bool = False,
) -> Comparison:
    """Evaluate two agents against the same opponents on the same deals, and give A minus B with a paired interval.

    Args:
        a, b: The two agents, in any form that `evaluate` takes.
        against: One agent for all the other seats, or a list with one for each.
        rules: The table. By default two players, or one more than a list of opponents holds.
        games: How many each of the two plays, rounded up to whole deals. At most 10 million.
        seed: Governs the deals and the agents' own chance.
        threads, processes, ray, concurrency, on_illegal, resume, fixed_order: As for `evaluate`.
        progress: As for `evaluate`. It counts the games of both.

    Raises:
        AgentError: An agent raised, or picked an illegal action.
        InputError: An argument is wrong, or an agent cannot be loaded.
    """
    playing = Playing(threads, processes, ray, concurrency, on_illegal, resume, fixed_order)
    return paired(*evaluate_each([a, b], against, rules, games, seed, playing, progress, per_deal=True))


def paired(a: Result, b: Result) -> Comparison:
    """Two evaluations on the same deals, each with `per_deal`, compared deal by deal."""
    assert a.per_deal and b.per_deal

    def difference(ours: np.ndarray, theirs: np.ndarray, at_stake: float) -> tuple[float, Interval]:
        by_deal = Moments.of(ours[:, 0] - theirs[:, 0])
        return by_deal.mean, by_deal.difference_interval(at_stake / a.rules.players)

    wins, (low, high) = difference(a.per_deal.wins, b.per_deal.wins, 1)
    drinks = difference(a.per_deal.drinks_reward, b.per_deal.drinks_reward, _GLASSES_AT_STAKE)
    return Comparison(wins, (max(low, -1.0), min(high, 1.0)), *drinks, a, b)
