"""Stopping as soon as the answer is known. The intervals that allow it are those of `Moments.sequential`."""

import contextlib
from collections.abc import Callable, Generator
from functools import partial
from typing import TypeVar

from ..support.checks import InputError, flag, number
from ..support.user_code.arguments import takes
from .reports import Fields, Report
from .runner.options import Options
from .stats import Interval

ALL_CUT_OFF = "Every game was cut off, so nobody won any. Raise --max-steps."
MARGIN = 0.01
MOST_GAMES_FACTOR = 50  # times the usual number of games: where a sequential test gives up, by default


class Tested(Report):
    """A result about one difference in win rate."""

    margin: float | None
    """In a sequential test, the difference below which two agents count as equal. Otherwise None."""

    @property
    def difference_ci95(self) -> Interval:
        """The interval that is tested against 0: its `ci95`, unless that is of something else."""
        return self.ci95  # type: ignore[attr-defined]

    @property
    def all_cut_off(self) -> bool:
        raise NotImplementedError

    @property
    def is_settled(self) -> bool:
        """Whether a sequential test stops here: its interval leaves 0 out, or lies within the margin."""
        low, high = self.difference_ci95
        return self.margin is not None and (low > 0 or high < 0 or max(-low, high) < self.margin)

    @property
    def decision(self) -> str | None:
        """A sequential test's "better", "worse" or "equal". It is None if the games ran out, or were all cut off."""
        if not self.is_settled:
            return None
        low, high = self.difference_ci95
        return "better" if low > 0 else "worse" if high < 0 else None if self.all_cut_off else "equal"

    def test_fields(self) -> Fields:
        return {} if self.margin is None else {"margin": self.margin, "decision": self.decision}

    def with_decision(self, verdict: str) -> str:
        if self.all_cut_off and self.difference_ci95[0] <= 0 <= self.difference_ci95[1]:
            return ALL_CUT_OFF
        if self.margin is None:
            return verdict
        said = {None: "Undecided at the most games allowed", "equal": f"Equal within ±{100 * self.margin:g} points"}
        start = said.get(self.decision, str(self.decision).capitalize())
        return f"{start}, by a sequential test. {verdict}"


AnyTested = TypeVar("AnyTested", bound=Tested)
Look = TypeVar("Look")


def games_and_margin(games: int | None, usual: int, sequential: bool, margin: float | None) -> tuple[int, float | None]:
    """Those arguments with their defaults. The margin is None unless the test is sequential."""
    if flag("sequential", sequential):
        margin = number("margin, where 0.01 is one point,", MARGIN if margin is None else margin, 0, 0.2)
    elif margin is not None:
        raise InputError("margin is for a sequential test. Ask for one, or leave it out.")
    return usual * (MOST_GAMES_FACTOR if sequential else 1) if games is None else games, margin


def until_decided(looks: Generator[Look], result_of: Callable[[Look], AnyTested], options: Options) -> AnyTested:
    """The result of the first look at some growing games that is settled, or else the last. That ends the games."""
    with contextlib.closing(looks):
        for result in map(result_of, looks):
            if result.is_settled:
                break
            if result.margin is not None and takes(options.progress, "interval"):
                options.progress = partial(options.progress, interval=result.difference_ci95)  # type: ignore[call-arg]
    return result
