"""What a sweep's runs show together: a row for each setting, and the mean curves."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...arena.plots import Curve, plot_curves, plot_tests
from ...arena.reports import with_interval
from ...arena.stats import Interval, Moments
from ...envs.rules import Rules
from ...support.files import csv_text, write_file
from ..runs.folder import EXPLOITABILITIES, Rows
from .file import Sweep

Row = dict[str, Any]
EXACT = ("exploitability", *EXPLOITABILITIES)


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
        if sweep.asked.baseline:
            rivals = [rival for rival in _baselines(sweep, label) if rival in rivals]
        best = (max if metric == "win_rate" else min)(rivals, key=scores.__getitem__, default=None)
        pairs = [(run, finished[best][seed]) for seed, run in own.items() if best and seed in finished[best]]
        row = {"setting": label, **_mean("win_rate", [*own.values()])}
        row |= {"seeds": len(own), "failed": len(sweep.asked.seeds) - len(own), **sweep.points[label].cells}
        row |= {"best": best, **_difference(metric, pairs), "shared_seeds": len(pairs)}
        for name in (*EXACT, *(f"win_rate[{test}]" for test in sweep.tests(label))):
            if measured := [run for run in own.values() if name in run]:
                row |= _mean(name, measured)
        par = 1 / sweep.points[label].settings.first_rules().players
        even_share = Moments.of([run["even_share"] for run in own.values()] or [par]).mean
        rows.append(row | {"par": par, "even_share": even_share, "metric": metric})
    return rows


def _baselines(sweep: Sweep, label: str) -> list[str]:
    """The baseline's settings that are most like this one: in their rules, and then in the values of the grid."""
    own = sweep.points[label]
    likeness = {
        other: (point.settings.first_rules() == own.settings.first_rules(), {*point.grid_values} <= {*own.grid_values})
        for other, point in sweep.points.items()
        if sweep.asked.baseline in (point.variant.name, point.variant.label)
    }
    return [other for other in likeness if likeness[other] == max(likeness.values())]


def league(sweep: Sweep, label: str) -> int | Rules:
    """What settings must share to be compared: par depends on the players, and exploitability on all the rules."""
    rules = sweep.points[label].settings.first_rules()
    return rules.players if sweep.asked.metric == "win_rate" else rules


def _mean(name: str, runs: list[Row]) -> Row:
    mean, interval = _over_seeds([run[name] for run in runs], [_margin(run, name) for run in runs], same_deals=True)
    return with_interval(name, mean, interval and (max(interval[0], 0), min(interval[1], 1)))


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


def write_curves(sweep: Sweep, metrics: dict[str, list[Rows]], out: Path) -> None:
    """As a table, a picture, and a figure for a paper. `metrics` has those of every finished run, by its setting."""
    points = {label: sweep.points[label] for label in metrics}
    axis = "steps" if any(point.settings.steps for point in points.values()) else "seconds"
    rows, curves = [], {name: dict[str, Curve]() for name in ("win_rate", "exploitability")}
    for (label, runs), name in itertools.product(metrics.items(), curves):
        if f"eval/{name}" in runs[0][-1]:
            band = _band(runs, f"eval/{name}", axis)
            about = {"setting": label, "label": points[label].legend, "metric": name, "seeds": len(runs)}
            rows += [about | row for row in band]
            curves[name][label] = Curve(*([row[column] for row in band] for column in (axis, "mean", "low", "high")))
    write_file(out / "curves.csv", csv_text(rows))

    # Beside whole decks, a small deck is drawn by its exploitability alone.
    rates, exact = curves.values()
    rates = {label: curve for label, curve in rates.items() if label not in exact} or rates
    pars = [1 / points[label].settings.first_rules().players for label in rates]
    opponents = " or ".join(dict.fromkeys(point.settings.eval_opponent for point in points.values()))
    legends = {label: point.legend for label, point in points.items()}
    for file in "curves.png", "curves.pdf":
        plot_curves(rates, pars, "", out / file, exact, opponents, legends, in_seconds=axis == "seconds")


def write_tests(sweep: Sweep, summary: list[Row], out: Path) -> None:
    rows = [row for row in summary if row["seeds"]]
    if tests := list(sweep.tests(rows[0]["setting"])):
        rates = np.array([[row[f"win_rate[{test}]"] for test in tests] for row in rows])
        trained = [sweep.points[row["setting"]].legend for row in rows]
        plot_tests(rates, trained, tests, sweep.asked.opponent, out / "test_rules.png")


def _band(runs: list[Rows], metric: str, axis: str) -> Rows:
    """Several seeds' curves, read at the points of the shortest along the `axis`: "steps" or "seconds"."""
    curves = [np.array([_point(row, metric) for row in rows if metric in row]).T for rows in runs]
    x = int(axis == "seconds")
    at = min(curves, key=lambda curve: curve[x, -1])[x]
    points = np.array([[np.interp(at, curve[x], line) for line in curve] for curve in curves]).T  # (point, 4, seed)
    rows = []
    for (*_, values, margins), (steps, seconds, mean, _) in zip(points.tolist(), points.mean(2).tolist(), strict=True):
        interval = _over_seeds(values, margins, same_deals=False)[1]
        low, high = np.clip(interval or (mean, mean), 0, 1).tolist()
        rows.append({"steps": round(steps), "seconds": seconds, "mean": mean, "low": low, "high": high})
    return rows


def _point(row: dict[str, float], metric: str) -> tuple[float, float, float, float]:
    """The decisions, the seconds, the metric and its margin."""
    margin = _margin(row, "eval/ci95") if metric == "eval/win_rate" else 0
    return row["steps"], row.get("time/seconds", 0), row[metric], margin
