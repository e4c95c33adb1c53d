"""Pictures of results. They use matplotlib's figures alone, so no window or global state is involved."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, PercentFormatter

from ..support.checks import printable
from ..support.files import write_file
from .reports import table_in_words
from .round_robin import Tournament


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
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    write_file(path, picture.getvalue())


def plot_curves(
    curves: Mapping[str, Curve],
    pars: Sequence[float],
    title: str,
    path: Path,
    exploitabilities: Mapping[str, Curve] | None,
    opponent: str,
) -> None:
    """Win rates over training, each with its band, and beside them any exact exploitabilities."""
    figure = Figure(figsize=(12 if exploitabilities else 8, 4.5), layout="constrained")
    axes, *beside = figure.subplots(1, 2 if exploitabilities else 1, squeeze=False)[0]
    lines = _draw_curves(axes, curves)
    dashes = [axes.axhline(par, color="grey", linestyle="--", linewidth=1) for par in set(pars)]
    axes.legend([*lines, dashes[0]], [*map(literal, curves), "par, if every game has a winner"], loc="lower right")
    axes.set(title=title, ylabel=literal(f"Win rate against {opponent}"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if exploitabilities:
        beside[0].legend(_draw_curves(beside[0], exploitabilities), map(literal, exploitabilities), loc="upper right")
        beside[0].set(title="What a best response earns", ylabel="Exact exploitability", ylim=(0, None))
    save(figure, path)


def _draw_curves(axes: Axes, curves: Mapping[str, Curve]) -> list[Line2D]:
    lines = []
    for curve in curves.values():
        lines += axes.plot(curve.steps, curve.rates, marker=".", markersize=4)
        axes.fill_between(curve.steps, curve.lows, curve.highs, color=lines[-1].get_color(), alpha=0.2, linewidth=0)
    _over_training(axes)
    return lines


def _over_training(axes: Axes) -> None:
    axes.set_xlabel("Decisions")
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
    _draw_cross_table(axes["table"], result)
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


def _draw_cross_table(axes: Axes, result: Tournament) -> None:
    order = result.ranking
    rates = result.win_rates[np.ix_(order, order)]
    margins = rates - result.even_shares[np.ix_(order, order)]
    limit = 1.6 * max(np.nanmax(abs(margins)), 0.01)  # pale enough for black figures
    axes.imshow(margins, cmap="RdBu", vmin=-limit, vmax=limit, aspect="auto")
    for (row, column), rate in np.ndenumerate(rates):
        axes.text(column, row, "" if row == column else f"{100 * rate:.1f}", ha="center", va="center", fontsize=9)
    numbers = [str(row + 1) for row in range(len(order))]
    axes.set_xticks(range(len(order)), numbers)
    axes.set_yticks(range(len(order)), numbers)
    axes.set_xlabel("Row's win rate against column (%)\nBlue is above an even share")
