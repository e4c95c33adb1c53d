"""chupate sweep"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from ..arena.reports import percent
from ..arena.stats import Moments
from ..support.checks import printable
from ..train.folder import EXPLOITABILITIES
from ..train.sweep import Summary, run_sweep
from ..train.sweep_file import read_sweep
from .output import counting, parse, print_table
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


def main(arguments: Sequence[str]) -> int:
    options = parse(Options, "sweep", arguments)
    sweep, out = read_sweep(options.file), options.out or Path("sweeps", options.file.stem)
    print(
        f"Runs: {len(sweep.points) * len(sweep.seeds)}, in {out}. If stopped, the same command carries on.",
        file=sys.stderr,
    )
    with counting("runs") as progress:
        summaries = run_sweep(sweep, out, options.workers, options.ray, progress, *own_classes(options))

    print(f"Against {printable(sweep.opponent)}, {sweep.games:,} games a run. Intervals are 95%, over seeds.\n")
    rows = [[each.label, _rate(each), f"{each.even_share:.1%}", str(len(each.rates))] for each in summaries]
    cut_off = any(each.even_share < each.par - 0.0005 for each in summaries)
    print_table(["Setting", "Mean win rate", "Par, less cut-off games" if cut_off else "Par", "Seeds"], rows)
    if exact := [
        [each.label, *map(_mean, each.exploitabilities.values())] for each in summaries if each.exploitabilities
    ]:
        print_table(["Setting", *(f"Exploitability, {way}" for way in EXPLOITABILITIES.values())], exact)
    print(f"summary.csv, runs.csv and curves.png are in {out}.")
    failures = [
        f"{each.label}, seed {seed} failed: {reason}" for each in summaries for seed, reason in each.failures.items()
    ]
    for failure in failures:
        print(printable(failure), file=sys.stderr)
    return 1 if failures else 0


def _mean(values: list[float]) -> str:
    moments = Moments.of(values)
    interval = moments.interval()
    return f"{moments.mean:.4f}" + (f" ({interval[0]:.4f} to {interval[1]:.4f})" if interval else "")


def _rate(summary: Summary) -> str:
    if summary.mean is None:
        return "failed"
    return percent(summary.mean, summary.ci95) if summary.ci95 else f"{summary.mean:.1%}"
