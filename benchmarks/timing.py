"""Measuring by turns, and printing what was measured."""

import statistics
import time
from collections.abc import Callable, Sequence

Work = Callable[[], float]
"""Does a little work, and returns how much it did a second."""


def rate(work: Callable[[], int], seconds: float = 0.4) -> float:
    """Repeat something that returns a count, and give the count a second."""
    done, start = 0, time.perf_counter()
    while (spent := time.perf_counter() - start) < seconds:
        done += work()
    return done / spent


def summary(values: Sequence[float], style: str = ",.0f") -> str:
    return f"{statistics.median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def compare(label: str, ours: Work, peer: Work, rounds: int = 7, style: str = ".1f") -> None:
    ours(), peer()  # compiling and warming up
    mine, theirs = zip(*((ours(), peer()) for _ in range(rounds)), strict=True)
    ratios = [one / other for one, other in zip(mine, theirs, strict=True)]
    print(f"  {label}: ours {summary(mine)}, peer {summary(theirs)}, ratio {summary(ratios, style)}", flush=True)
