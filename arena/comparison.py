"""Whether one agent does better than another against a third, judged deal by deal."""

from dataclasses import asdict, dataclass, replace
from typing import Unpack

import numpy as np

from ..agents.loading import AgentLike
from ..envs.rules import Rules
from ..support.checks import flag
from . import reports
from .evaluation import GAMES, MAX_GAMES_WITH_OUTCOMES, Opponents, Result, evaluations, schedule_for
from .reports import Block, Fields, Grid, estimate, pick, with_interval
from .runner.identity import distinct
from .runner.options import Keywords, Options
from .sequential import Tested, games_and_margin, until_decided
from .stats import Interval, Moments

_GLASSES_AT_STAKE = 5  # about how far one game's drinks reward lies from the mean


def compare(
    a: AgentLike,
    b: AgentLike,
    against: Opponents = "heuristic",
    rules: Rules | None = None,
    games: int | None = None,
    seed: int = 0,
    *,
    sequential: bool = False,
    margin: float | None = None,
    fixed_order: bool = False,
    **keywords: Unpack[Keywords],
) -> "Comparison":
    """Evaluate two agents against the same opponents on the same deals, and give A minus B with a paired interval.

    Args:
        a, b: The two agents, in any form that `evaluate` takes.
        against: One agent for all the other seats, or a list with one for each.
        games: How many each of the two plays, rounded up to whole deals. At most 10 million.
        rules, seed, sequential, margin, fixed_order, keywords: As for `evaluate`. `progress` counts the games of both.
    """
    (games, margin), options = games_and_margin(games, GAMES, sequential, margin), Options(keywords)
    schedule = schedule_for(against, rules, games, seed, MAX_GAMES_WITH_OUTCOMES)
    schedule = replace(schedule, fixed_order=flag("fixed_order", fixed_order), per_deal=True, margin=margin)
    return until_decided(evaluations([a, b], against, schedule, options), lambda both: paired(*both), options)


def paired(a: Result, b: Result) -> "Comparison":
    """Two evaluations on the same deals, each with `per_deal`, compared deal by deal."""
    assert a.per_deal and b.per_deal
    wins = Moments.of(a.per_deal.wins[:, 0] - b.per_deal.wins[:, 0], a.margin is not None)
    drinks = Moments.of(a.per_deal.drinks_reward[:, 0] - b.per_deal.drinks_reward[:, 0], a.margin is not None)
    low, high = wins.difference_interval(1 / a.rules.players)
    drinks_ci95 = drinks.difference_interval(_GLASSES_AT_STAKE / a.rules.players)
    return Comparison(wins.mean, (max(low, -1.0), min(high, 1.0)), drinks.mean, drinks_ci95, a, b, a.margin)


@dataclass(frozen=True)
class Comparison(Tested):
    """What `compare` returns. Each difference is A's figure minus B's, and is followed by its 95% interval."""

    difference: float
    """In the win rate, from -1 to 1."""
    ci95: Interval
    drinks_difference: float
    """In the `drinks` reward, in glasses a game."""
    drinks_ci95: Interval
    a: Result
    """A's own evaluation, with `per_deal`."""
    b: Result
    margin: float | None

    @property
    def labels(self) -> list[str]:
        """The names of A and B, numbered if they are the same."""
        return distinct([self.a.standings[0].name, self.b.standings[0].name])

    @property
    def against(self) -> list[str]:
        return [opponent.name for opponent in self.a.standings[1:]]

    @property
    def all_cut_off(self) -> bool:
        return self.a.all_cut_off and self.b.all_cut_off

    @property
    def verdict(self) -> str:
        """Which of the two does better, in wins and then in the drinks reward."""
        a, b = self.labels
        if self.a.per_deal and self.b.per_deal and all(map(np.array_equal, self.a.per_deal, self.b.per_deal)):
            return self.with_decision(f"No difference shows: {a} and {b} had the same wins and drinks on every deal.")
        wins = reports.verdict(f"in wins, {a}", b, self.difference, self.ci95, ".2f")
        better = a if self.drinks_difference > 0 else b
        drinks = f"{better} is better by {abs(self.drinks_difference):.3f} glasses a game"
        if self.drinks_ci95[0] <= 0 <= self.drinks_ci95[1]:
            drinks = "no real difference shows"
        return self.with_decision(f"{wins} In the drinks reward, {drinks}.")

    def as_dict(self) -> Fields:
        figures = pick(self, "difference", "ci95", "drinks_difference", "drinks_ci95", "verdict") | self.test_fields()
        figures |= pick(self.a, "games", "rules", "seed", "on_illegal", "fixed_order") | pick(self, "against")
        for side, result in (("a", self.a), ("b", self.b)):
            figures[side] = asdict(result.standings[0]) | {"cut_off": result.cut_off}
        return figures | reports.provenance(self.a.sha256 | self.b.sha256)

    def rows(self) -> list[Fields]:
        row: Fields = {"a": self.labels[0], "b": self.labels[1], "against": ", ".join(self.against)}
        row |= with_interval("difference", self.difference, self.ci95)
        row |= with_interval("drinks_difference", self.drinks_difference, self.drinks_ci95)
        answers = self.test_fields()
        for side, result in (("a", self.a), ("b", self.b)):
            agent = result.standings[0]
            row |= with_interval(f"{side}_win_rate", agent.win_rate, agent.ci95)
            row |= with_interval(f"{side}_drinks_reward", agent.drinks_reward, agent.drinks_reward_ci95)
            row |= {f"{side}_cut_off": result.cut_off, f"{side}_sha256": result.sha256.get(agent.name)}
            answers |= {f"{side}_{name}": getattr(agent, name) for name in ("illegal", "decisions", "identity")}
        return [row | pick(self.a, "games", "seed") | asdict(self.a.rules) | reports.version_columns() | answers]

    def blocks(self) -> list[Block]:
        both, (a, b) = (self.a.standings[0], self.b.standings[0]), self.labels
        wins = [reports.percent(agent.win_rate, agent.ci95) for agent in both]
        drinks = [estimate(agent.drinks_reward, agent.drinks_reward_ci95, "+.3f") for agent in both]
        rows = [
            ["Games won", *wins, f"{reports.points(self.difference, self.ci95)} points"],
            ["Drinks reward", *drinks, estimate(self.drinks_difference, self.drinks_ci95, "+.3f")],
        ]
        if heading := reports.ILLEGAL_HEADINGS.get(self.a.on_illegal):
            rows.append([heading, *(reports.out_of(agent.illegal, agent.decisions) for agent in both), ""])
        note = f"The difference is {a} minus {b}. Intervals are 95%."
        if self.a.cut_off or self.b.cut_off:
            rows.append(["Games cut off", f"{self.a.cut_off:,}", f"{self.b.cut_off:,}", ""])
            note += " Nobody wins a cut-off game, so an agent can also fall behind by finishing fewer."
        games = f"{self.a.games:,} games each against {', '.join(self.against)}, on the same deals"
        heading = f"{reports.table_in_words(self.a.rules)}: {games}, seed {self.a.seed}."
        return [heading, note, Grid(["", a, b, "Difference"], rows), self.verdict]
