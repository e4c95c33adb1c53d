import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import tyro

from ..arena.reports import Block, Grid, estimate, percent, points
from ..arena.stats import Interval
from ..support.checks import printable
from ..train.runs.folder import EXPLOITABILITIES
from ..train.sweeps.file import Sweep, read_sweep
from ..train.sweeps.running import failures_in, folder_for, run_sweep
from ..train.sweeps.summary import Row, league
from .output import Format, print_result, print_saved
from .stderr import counting
from .train import OwnAlgorithm, OwnNetworks

Columns = Mapping[str, Callable[[Row], str]]


@dataclass(frozen=True)
class Options:
    """Train a grid of settings, times any variants, times seeds, and evaluate every run on the same deals.

    Run again, it skips what is finished and resumes the rest.
    """

    file: tyro.conf.Positional[Path]
    """The sweep, in TOML. docs/scaling.md has an example."""
    out: Path | None = None
    """The folder for the runs and the results. By default, sweeps/ and the file's name."""
    network: OwnNetworks = ()
    algorithm: OwnAlgorithm = None
    workers: int | None = None
    """The most runs at once: by default, as many as the cores hold."""
    ray: str | None = None
    """Run on the Ray cluster at this address instead."""
    format: Format = "text"


def main(options: Options, typed: set[str]) -> int:
    sweep = read_sweep(options.file, options.network, options.algorithm)
    out = folder_for(sweep, options.out)
    print(
        f"Runs: {len(sweep.points) * len(sweep.asked.seeds)}, in {out}. If stopped, the same command carries on.",
        file=sys.stderr,
    )
    with counting("runs") as progress:
        summary, runs = run_sweep(sweep, out, options.workers, options.ray, progress)

    print_result(options.format, _blocks(sweep, summary))
    files = "summary.csv", "runs.csv", "curves.csv", "curves.png", "curves.pdf", "test_rules.png"
    print_saved(options.format, out, files)
    for failure in (failures := failures_in(runs)):
        print(printable(failure), file=sys.stderr)
    return 1 if failures else 0


def _blocks(sweep: Sweep, summary: list[Row]) -> list[Block]:
    def grid(columns: Columns, rows: list[Row] = summary) -> list[Block]:
        cells = [[row["setting"], *(cell(row) for cell in columns.values())] for row in rows]
        return [Grid(["Setting", *columns], cells)] if rows and columns else []

    decimals = partial(estimate, spec=".4f")
    cut_off = any(row["even_share"] < row["par"] - 0.0005 for row in summary)
    par: Columns = {"Par, less cut-off games" if cut_off else "Par": lambda row: f"{row['even_share']:.1%}"}
    seeds: Columns = {"Seeds": lambda row: str(row["seeds"])}
    wins: Columns = {"Mean win rate": partial(_figure, "win_rate", percent)}
    exact = {f"Exploitability, {way}": partial(_figure, name, decimals) for name, way in EXPLOITABILITIES.items()}
    tests = {test: partial(_figure, f"win_rate[{test}]", percent) for test in sweep.tests(summary[0]["setting"])}

    by_win_rate = sweep.asked.metric == "win_rate"
    alike = " with as many players" if by_win_rate else " with the same rules"
    has_leagues = len({league(sweep, label) for label in sweep.points}) > 1
    against = f"Against {sweep.asked.opponent}, {sweep.asked.games:,} games a run."
    reference = sweep.asked.baseline or "the best setting"
    paired = f"A difference is from {reference}{alike if has_leagues else ''}, paired by seed."
    if by_win_rate:
        return [
            f"{against} Intervals are 95%, over seeds and deals.",
            paired,
            *grid({**wins, "Difference (points)": partial(_difference, points, sweep), **par, **seeds}),
            *grid(exact, [row for row in summary if "exploitability" in row]),
            *grid(tests),
        ]
    difference = partial(_difference, partial(estimate, spec="+.4f"), sweep)
    return [
        "Exact exploitability of each run's agent: lower is better. Intervals are 95%, over seeds.",
        paired,
        *grid({"Exploitability": partial(_figure, "exploitability", decimals), "Difference": difference, **seeds}),
        against,
        *grid({**wins, **par, **tests}),
    ]


def _difference(in_words: Callable[[float, Interval | None], str], sweep: Sweep, row: Row) -> str:
    if not row["shared_seeds"]:
        return "no shared seed" if row["seeds"] else ""
    if row["best"] == row["setting"]:
        return "baseline" if sweep.asked.baseline else "best"
    shared = f", on {row['shared_seeds']} of its seeds" if row["shared_seeds"] < row["seeds"] else ""
    return _figure("difference", in_words, row) + shared


def _figure(name: str, in_words: Callable[[float, Interval | None], str], row: Row) -> str:
    if not row["seeds"]:
        return "failed"
    return in_words(row[name], None if row[f"{name}_low"] is None else (row[f"{name}_low"], row[f"{name}_high"]))
