"""What a sweep's runs show together: a row for each setting, and the mean curves."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...arena.plots import Curve, plot_curves
from ...arena.reports import with_interval
from ...arena.stats import Moments
from ..runs.folder import EXPLOITABILITIES, Rows
from .file import Sweep

Row = dict[str, Any]


def summarise(sweep: Sweep, runs: Sequence[Row]) -> list[Row]:
    """A row for each setting, over the seeds that finished."""
    finished: dict[str, dict[int, Row]] = {label: {} for label in sweep.points}
    for run in runs:
        if run["error"] is None:
            finished[run["setting"]][run["seed"]] = run
    rows = [
        {
            "setting": label,
            **_mean("win_rate", [run["win_rate"] for run in its.values()]),
            "seeds": len(its),
            "failed": len(sweep.seeds) - len(its),
            **sweep.swept[label],
            "par": 1 / sweep.points[label].first_rules().players,
        }
        for label, its in finished.items()
    ]
    for row in rows:
        own = finished[row["setting"]]
        row["even_share"] = Moments.of([run["even_share"] for run in own.values()] or [row["par"]]).mean
        rivals = [each for each in rows if each["par"] == row["par"] and each["seeds"]]  # others have another par
        row["best"] = max(rivals, key=lambda each: each["win_rate"])["setting"] if rivals else None
        pairs = [(run, best) for seed, run in own.items() if (best := finished[row["best"]].get(seed))]
        row |= _mean("difference", [run["win_rate"] - best["win_rate"] for run, best in pairs])
        row["shared_seeds"] = len(pairs)
        for name in EXPLOITABILITIES:
            if values := [run[name] for run in own.values() if name in run]:
                row |= _mean(name, values)
    return rows


def _mean(name: str, values: list[float]) -> Row:
    moments = Moments.of(values)
    return with_interval(name, moments.mean if values else None, moments.interval())


def draw_curves(metrics: dict[str, list[Rows]], pars: Sequence[float], path: Path) -> None:
    """`metrics` has those of every finished run, by its setting."""
    rates = {label: _band(runs, "eval/win_rate") for label, runs in metrics.items()}
    name = "eval/exploitability"
    exact = {f"{label}, greedy": _band(runs, name) for label, runs in metrics.items() if name in runs[0][-1]}
    plot_curves(rates, pars, "Mean over seeds, with the 95% interval", path, exact)


def _band(runs: list[Rows], metric: str) -> Curve:
    """Several seeds' curves, read at the points of the shortest."""
    curves = [np.array([(row["steps"], row[metric]) for row in rows if metric in row]).T for rows in runs]
    steps = min(curves, key=lambda curve: curve[0, -1])[0]
    points = [Moments.of(rates) for rates in np.array([np.interp(steps, *curve) for curve in curves]).T]
    lows, highs = np.clip([point.interval() or (point.mean, point.mean) for point in points], 0, 1).T
    return Curve(steps.tolist(), [point.mean for point in points], lows.tolist(), highs.tolist())
