"""Pictures of results. They use matplotlib's figures alone, so no window is involved."""

import itertools
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from ..support.checks import printable
from ..support.files import writing
from .reports import table_in_words
from .round_robin import Tournament

# A colour, a dash and a marker each, so that curves differ in grey too.
_STYLES = [f"C{index % 10}{('-', '--', '-.', ':')[index % 4]}{'os^Dvx*'[index % 7]}" for index in range(28)]
_PAPER: Any = {"font.size": 8, "lines.linewidth": 1, "lines.markersize": 3, "pdf.fonttype": 42}  # no Type 3 fonts


class Curve(NamedTuple):
    """Win rates, or exploitabilities, with the ends of their intervals, after so many decisions of training."""

    steps: Sequence[float]
    rates: Sequence[float]
    lows: Sequence[float]
    highs: Sequence[float]


def literal(text: str) -> str:
    """A user's text as a label: folded onto three lines at most, and never read as mathematics."""
    text = printable(text if len(text) <= 120 else f"{text[:59]}…{text[-60:]}")
    return "\n".join(textwrap.wrap(text, 45, break_on_hyphens=False)).replace("$", r"\$")


def save(figure: Figure, path: Path) -> None:
    with writing(path) as file:
        figure.savefig(file, format=path.suffix[1:], dpi=120)


def plot_curves(
    curves: Mapping[str, Curve],
    pars: Sequence[float],
    title: str,
    path: Path,
    exploitabilities: Mapping[str, Curve] | None,
    opponent: str,
    legends: Mapping[str, str] | None = None,
    in_seconds: bool = False,
) -> None:
    """Win rates over training, each with its band, and any exact exploitabilities. A PDF is one column of a paper.

    `legends` renames curves, and those with one name share a style.
    """
    panels = [curves, *filter(None, [exploitabilities])]
    names = {key: (legends or {}).get(key, key) for panel in panels for key in panel}
    styles = dict(zip(dict.fromkeys(names.values()), itertools.cycle(_STYLES)))
    is_column = path.suffix == ".pdf"
    size = (3.3, 0.2 + 1.9 * len(panels) + 0.17 * len(styles)) if is_column else (4 + 4 * len(panels), 4.5)
    with matplotlib.rc_context(_PAPER if is_column else None):
        figure, lines = Figure(figsize=size, layout="constrained"), {}
        rates, *exact = all_axes = figure.subplots(*(len(panels), 1)[:: 1 if is_column else -1], squeeze=False).ravel()
        for axes, panel in zip(all_axes, panels, strict=True):
            for key, (steps, means, lows, highs) in panel.items():
                marked = 0.1 if len(steps) > 12 else 1  # a marker at each tenth of the axes, or at every point
                (lines[names[key]],) = axes.plot(steps, means, styles[names[key]], markevery=marked)
                axes.fill_between(steps, lows, highs, color=lines[names[key]].get_color(), alpha=0.15, linewidth=0)
            _over_training(axes, "Seconds of training" if in_seconds else "Decisions")
        for par in set(pars):
            lines["Par"] = rates.axhline(par, color="grey", linestyle=":", linewidth=0.8)
        rates.set(title=title, ylabel=literal(f"Win rate against {opponent}"))
        rates.yaxis.set_major_formatter(PercentFormatter(1))
        for axes in exact:  # the means set the range, since a band may reach 0
            means = [mean for curve in panels[1].values() for mean in curve.rates if mean > 0] or [1]
            axes.set(ylabel="Exact exploitability", yscale="log", ylim=(min(means) / 1.5, max(means) * 1.5))
        place: Any = "outside lower center" if is_column else "outside right upper"
        figure.legend(lines.values(), map(literal, lines), loc=place, frameon=False, handlelength=3)
        save(figure, path)


def _over_training(axes: Axes, label: str = "Decisions") -> None:
    axes.set_xlabel(label)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))  # 50k, 2M
    axes.grid(alpha=0.3)


def plot_tournament(result: Tournament, path: Path) -> None:
    """The ratings beside the cross table, and below them the ratings of any snapshots over training."""
    count, runs = len(result.names), result.over_training
    lines_of_labels = [literal(label).splitlines() for label in result.labels]
    height = 1.9 + 0.2 * count * max(2.25, *map(len, lines_of_labels))
    width = 6 + 0.6 * count + 0.08 * max(len(line) for lines in lines_of_labels for line in lines)
    figure = Figure(figsize=(width, height + 3.5 * bool(runs)), layout="constrained")
    axes = figure.subplot_mosaic(
        [["ratings", "table"], ["runs", "runs"]] if runs else [["ratings", "table"]],
        width_ratios=[4, 1 + 0.6 * count],
        height_ratios=[height, *[3.5] * bool(runs)],
    )
    cut_off = f"\n{result.cut_off:,} of all {result.total_games:,} were cut off, and nobody wins those"
    figure.suptitle(f"{table_in_words(result.rules)}: {result.games:,} games a pairing{cut_off * bool(result.cut_off)}")
    margins = abs(result.ratings_ci95 - result.ratings[:, None]).T
    _draw_ratings(axes["ratings"], result, margins)
    cells, numbers = np.ix_(result.ranking, result.ranking), [str(rank + 1) for rank in range(count)]
    rates = result.win_rates[cells]
    _draw_rates(axes["table"], rates, rates - result.even_shares[cells], numbers, numbers)
    axes["table"].set_xlabel("Row's win rate against column (%)\nBlue is above an even share")
    if runs:
        lines = []
        for points in runs.values():
            steps, indices = np.array(points).T
            lines.append(axes["runs"].errorbar(steps, result.ratings[indices], margins[:, indices], marker="o"))
        axes["runs"].legend(lines, map(literal, runs), loc="lower right")
        axes["runs"].set_ylabel("Rating")
        _over_training(axes["runs"])
    save(figure, path)


def _draw_ratings(axes: Axes, result: Tournament, margins: np.ndarray) -> None:
    order, rows = result.ranking, range(len(result.names))
    axes.errorbar(result.ratings[order], rows, xerr=margins[:, order], fmt="o", markersize=4, capsize=4)
    for row, index in enumerate(order):
        point = result.ratings[index], row
        axes.annotate(f"{point[0]:+.0f}", point, (0, 6), textcoords="offset points", ha="center", fontsize=8)
    labels = result.labels
    axes.set_yticks(rows, [f"{row + 1}. {literal(labels[index])}" for row, index in enumerate(order)])
    axes.set(ylim=(len(order) - 0.5, -0.5), xlabel="Rating on the Elo scale, with 95% interval")
    axes.margins(x=0.1)
    axes.grid(alpha=0.3)


def plot_tests(rates: np.ndarray, trained: Sequence[str], tested: Sequence[str], opponent: str, path: Path) -> None:
    """The win `rates` of some trained agents, a row for each, under some rules."""
    figure = Figure(figsize=(2.5 + 1.2 * len(tested), 1.3 + 0.4 * len(trained)), layout="constrained")
    axes = figure.subplots()
    _draw_rates(axes, rates, rates - rates.max(0), [*map(literal, trained)], [*map(literal, tested)])
    axes.set(xlabel="Tested under. Redder is further below the column's best", ylabel="Trained as")
    axes.set_title(literal(f"Win rate against {opponent} (%)"))
    save(figure, path)


def _draw_rates(axes: Axes, rates: np.ndarray, margins: np.ndarray, rows: list[str], columns: list[str]) -> None:
    limit = 1.6 * max(np.nanmax(abs(margins)), 0.01)  # pale enough for black figures
    axes.imshow(margins, cmap="RdBu", vmin=-limit, vmax=limit, aspect="auto")
    for (row, column), rate in np.ndenumerate(rates):
        axes.text(column, row, "" if np.isnan(rate) else f"{100 * rate:.1f}", ha="center", va="center", fontsize=9)
    axes.set_xticks(range(len(columns)), columns, fontsize=9)
    axes.set_yticks(range(len(rows)), rows)
