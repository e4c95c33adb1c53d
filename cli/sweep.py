"""chupate sweep"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from ..arena.reports import estimate, percent, points
from ..arena.stats import Interval
from ..support.checks import printable
from ..support.formats import Block, Grid
from ..train.runs.folder import EXPLOITABILITIES
from ..train.sweeps.file import Sweep, read_sweep
from ..train.sweeps.running import run_sweep
from ..train.sweeps.summary import Row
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
        summary, runs = run_sweep(sweep, out, options.workers, options.ray, progress, *own_classes(options))

    print_result(options.format, _blocks(sweep, summary))
    print_saved(options.format, out, ("summary.csv", "runs.csv", "curves.png"))
    failed = [run for run in runs if run["error"] is not None]
    for run in failed:
        print(printable(f"{run['setting']}, seed {run['seed']} failed: {run['error']}"), file=sys.stderr)
    return 1 if failed else 0


def _blocks(sweep: Sweep, summary: list[Row]) -> list[Block]:
    cut_off = any(row["even_share"] < row["par"] - 0.0005 for row in summary)
    par = "Par, less cut-off games" if cut_off else "Par"
    rows = [
        [
            row["setting"],
            percent(*_figure(row, "win_rate")) if row["seeds"] else "failed",
            _behind_best(row),
            f"{row['even_share']:.1%}",
            str(row["seeds"]),
        ]
        for row in summary
    ]
    sizes = " with as many players" if len({row["par"] for row in summary}) > 1 else ""
    blocks: list[Block] = [
        f"Against {sweep.opponent}, {sweep.games:,} games a run. Intervals are 95%, over seeds.",
        f"A difference is from the best setting{sizes}, paired by seed.",
        Grid(["Setting", "Mean win rate", "Difference (points)", par, "Seeds"], rows),
    ]
    if small := [row for row in summary if "exploitability" in row]:
        exact = [
            [row["setting"], *(estimate(*_figure(row, name), ".4f") for name in EXPLOITABILITIES)] for row in small
        ]
        blocks.append(Grid(["Setting", *(f"Exploitability, {way}" for way in EXPLOITABILITIES.values())], exact))
    return blocks


def _behind_best(row: Row) -> str:
    if not row["shared_seeds"]:
        return "no shared seed" if row["seeds"] else ""
    if row["best"] == row["setting"]:
        return "best"
    shared = f", on {row['shared_seeds']} of its seeds" if row["shared_seeds"] < row["seeds"] else ""
    return points(*_figure(row, "difference")) + shared


def _figure(row: Row, name: str) -> tuple[float, Interval | None]:
    return row[name], None if row[f"{name}_low"] is None else (row[f"{name}_low"], row[f"{name}_high"])
