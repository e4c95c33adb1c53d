"""chupate sweep"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from ..arena.reports import estimate, percent, points
from ..arena.stats import Moments
from ..support.checks import printable
from ..support.formats import Block, Grid
from ..train.runs.folder import EXPLOITABILITIES
from ..train.sweeps.file import Sweep, read_sweep
from ..train.sweeps.running import Summary, run_sweep
from .parsing import parse
from .printing import Format, print_result
from .progress import counting
from .saving import print_saved
from .train import OwnAlgorithm, OwnNetworks, own_classes


@dataclass(frozen=True)
class Options:
    """Train a grid of settings times seeds, and evaluate every run on the same deals.

    Run again, it skips what is finished and resumes the rest.
    """

    file: tyro.conf.Positional[Path]
    """The sweep, in TOML. docs/scaling.md has an example."""
    out: Path | None = None
    """The folder for the runs and the results. By default, sweeps/ and the file's name."""
    network: OwnNetworks = ()
    algorithm: OwnAlgorithm = None
    workers: int | None = None
    """Local processes: by default, one for each core."""
    ray: str | None = None
    """Run on the Ray cluster at this address instead."""
    format: Format = "text"


def main(arguments: Sequence[str]) -> int:
    options = parse(Options, "sweep", arguments)
    sweep, out = read_sweep(options.file), options.out or Path("sweeps", options.file.stem)
    print(
        f"Runs: {len(sweep.points) * len(sweep.seeds)}, in {out}. If stopped, the same command carries on.",
        file=sys.stderr,
    )
    with counting("runs") as progress:
        summaries = run_sweep(sweep, out, options.workers, options.ray, progress, *own_classes(options))

    print_result(options.format, _blocks(sweep, summaries))
    print_saved(options.format, out, ("summary.csv", "runs.csv", "curves.png"))
    failures = [
        f"{each.label}, seed {seed} failed: {reason}" for each in summaries for seed, reason in each.failures.items()
    ]
    for failure in failures:
        print(printable(failure), file=sys.stderr)
    return 1 if failures else 0


def _blocks(sweep: Sweep, summaries: list[Summary]) -> list[Block]:
    cut_off = any(each.even_share < each.par - 0.0005 for each in summaries)
    par = "Par, less cut-off games" if cut_off else "Par"
    rows = [
        [
            each.label,
            "failed" if each.mean is None else percent(each.mean, each.ci95),
            _behind_best(each, summaries),
            f"{each.even_share:.1%}",
            str(len(each.rates)),
        ]
        for each in summaries
    ]
    sizes = " with as many players" if len({each.par for each in summaries}) > 1 else ""
    blocks: list[Block] = [
        f"Against {sweep.opponent}, {sweep.games:,} games a run. Intervals are 95%, over seeds.",
        f"A difference is from the best setting{sizes}, paired by seed.",
        Grid(["Setting", "Mean win rate", "Difference (points)", par, "Seeds"], rows),
    ]
    if exact := [
        [each.label, *map(_mean, each.exploitabilities.values())] for each in summaries if each.exploitabilities
    ]:
        blocks.append(Grid(["Setting", *(f"Exploitability, {way}" for way in EXPLOITABILITIES.values())], exact))
    return blocks


def _behind_best(summary: Summary, summaries: list[Summary]) -> str:
    gap = summary.behind_best(summaries)
    if gap.mean is None:
        return "no shared seed" if summary.rates else ""
    if gap.best == summary.label:
        return "best"
    if gap.ci95 == (0, 0):
        return "the same on every seed"
    return points(gap.mean, gap.ci95) + f", on {gap.seeds} of its seeds" * (gap.seeds < len(summary.rates))


def _mean(values: list[float]) -> str:
    moments = Moments.of(values)
    return estimate(moments.mean, moments.interval(), ".4f")
