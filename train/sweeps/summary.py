"""What a sweep's runs show together: a row for each setting, and the mean curves."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...arena.plots import Curve, plot_curves
from ...arena.reports import with_interval
from ...arena.stats import Interval, Moments
from ...envs.rules import Rules
from ..runs.folder import EXPLOITABILITIES, Rows
from .file import Sweep

Row = dict[str, Any]
EXACT = ("exploitability", *EXPLOITABILITIES)
_HIGHEST = {"win_rate": 1}


def summarise(sweep: Sweep, runs: Sequence[Row]) -> list[Row]:
    """A row for each setting, over the seeds that finished."""
    metric = sweep.asked.metric
    finished: dict[str, dict[int, Row]] = {label: {} for label in sweep.points}
    for run in runs:
        if run["error"] is None:
            finished[run["setting"]][run["seed"]] = run
    scores = {label: _mean(metric, [*own.values()])[metric] for label, own in finished.items() if own}
    leagues = {label: league(sweep, label) for label in finished}
    rows = []
    for label, own in finished.items():
        rivals = [rival for rival in scores if leagues[rival] == leagues[label]]
        best = (max if metric == "win_rate" else min)(rivals, key=scores.__getitem__, default=None)
        pairs = [(run, finished[best][seed]) for seed, run in own.items() if best and seed in finished[best]]
        row = {"setting": label, **_mean("win_rate", [*own.values()])}
        row |= {"seeds": len(own), "failed": len(sweep.asked.seeds) - len(own), **sweep.points[label].cells}
        row |= {"best": best, **_difference(metric, pairs), "shared_seeds": len(pairs)}
        for name in EXACT:
            if measured := [run for run in own.values() if name in run]:
                row |= _mean(name, measured)
        par = 1 / sweep.points[label].settings.first_rules().players
        even_share = Moments.of([run["even_share"] for run in own.values()] or [par]).mean
        rows.append(row | {"par": par, "even_share": even_share, "metric": metric})
    return rows


def league(sweep: Sweep, label: str) -> int | Rules:
    """What settings must share to be compared: par depends on the players, and exploitability on all the rules."""
    rules = sweep.points[label].settings.first_rules()
    return rules.players if sweep.asked.metric == "win_rate" else rules


def _mean(name: str, runs: list[Row]) -> Row:
    mean, interval = _over_seeds([run[name] for run in runs], [_margin(run, name) for run in runs], same_deals=True)
    return with_interval(name, mean, interval and (max(interval[0], 0), min(interval[1], _HIGHEST.get(name, math.inf))))


def _difference(name: str, pairs: list[tuple[Row, Row]]) -> Row:
    # Shared deals can only make two runs' luck more alike, so taking it as independent errs on the wide side.
    margins = [0 if run is best else math.hypot(_margin(run, name), _margin(best, name)) for run, best in pairs]
    differences = [run[name] - best[name] for run, best in pairs]
    return with_interval("difference", *_over_seeds(differences, margins, same_deals=True))


def _margin(run: Row, name: str) -> float:
    """Half the width of a run's own interval. An exact figure has none."""
    return (run.get(f"{name}_high", 0) - run.get(f"{name}_low", 0)) / 2


def _over_seeds(values: list[float], margins: list[float], *, same_deals: bool) -> tuple[float | None, Interval | None]:
    """The mean, with Student's interval over the seeds, widened for the luck of the deals: the runs' own `margins`."""
    moments = Moments.of(values)
    if not (interval := moments.interval()):
        return moments.mean if values else None, None
    of_the_seeds = interval[1] - moments.mean if len(set(values)) > 1 else 0
    if same_deals:  # their luck does not show in the seeds' spread, and more seeds do not average it out
        margin = math.hypot(of_the_seeds, sum(margins) / len(values))
    else:  # a few seeds may still tie
        margin = max(of_the_seeds, math.hypot(*margins) / len(values))
    return moments.mean, (moments.mean - margin, moments.mean + margin) if margin else None


def draw_curves(sweep: Sweep, metrics: dict[str, list[Rows]], path: Path) -> None:
    """`metrics` has those of every finished run, by its setting."""
    rates = {label: _band(runs, "eval/win_rate") for label, runs in metrics.items()}
    name = "eval/exploitability"
    exact = {label: _band(runs, name) for label, runs in metrics.items() if name in runs[0][-1]}
    all_settings = [sweep.points[label].settings for label in metrics]
    pars = [1 / settings.first_rules().players for settings in all_settings]
    opponents = " or ".join(dict.fromkeys(settings.eval_opponent for settings in all_settings))
    plot_curves(rates, pars, "Mean over seeds, with the 95% interval", path, exact, opponents)


def _band(runs: list[Rows], metric: str) -> Curve:
    """Several seeds' curves, read at the points of the shortest."""
    curves = [np.array([_point(row, metric) for row in rows if metric in row]).T for rows in runs]
    steps = min(curves, key=lambda curve: curve[0, -1])[0]
    values, margins = (np.array([np.interp(steps, curve[0], curve[line]) for curve in curves]).T for line in (1, 2))
    means = values.mean(1)
    points = zip(values.tolist(), margins.tolist(), strict=True)
    intervals = [_over_seeds(*point, same_deals=False)[1] for point in points]
    lows, highs = np.clip([ends or (mean, mean) for ends, mean in zip(intervals, means, strict=True)], 0, 1).T
    return Curve(steps.tolist(), means.tolist(), lows.tolist(), highs.tolist())


def _point(row: dict[str, float], metric: str) -> tuple[float, float, float]:
    """The decisions, the metric and its margin."""
    return row["steps"], row[metric], _margin(row, "eval/ci95") if metric == "eval/win_rate" else 0
