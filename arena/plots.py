"""Pictures of results. They use matplotlib's figures alone, so no window or global state is involved."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..envs.files import write_file


class Curve(NamedTuple):
    steps: Sequence[float]
    rates: Sequence[float]
    lows: Sequence[float]
    highs: Sequence[float]


def literal(text: str) -> str:
    """A user's text as a label: cut to fit, and never read as mathematics."""
    return (text if len(text) <= 60 else f"…{text[-59:]}").replace("$", r"\$")


def save(figure: Figure, path: Path) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    write_file(path, picture.getvalue())


def plot_curves(curves: Mapping[str, Curve], pars: Sequence[float], title: str, path: Path) -> None:
    """Win rates over training, each with its band."""
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes, lines = figure.subplots(), []
    for curve in curves.values():
        millions = [steps / 1e6 for steps in curve.steps]
        lines += axes.plot(millions, curve.rates, marker=".", markersize=4)
        axes.fill_between(millions, curve.lows, curve.highs, color=lines[-1].get_color(), alpha=0.2, linewidth=0)
    dashes = [axes.axhline(par, color="grey", linestyle="--", linewidth=1) for par in set(pars)]
    axes.legend([*lines, dashes[0]], [*map(literal, curves), "par"], loc="lower right")
    axes.set(title=title, xlabel="Decisions (millions)", ylabel="Win rate against heuristic")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    save(figure, path)
