"""What all results share: a way to describe themselves, the formats that follow from it, and the wording of figures.

Text is escaped here: neither tabulate nor rich escapes Markdown, and tabulate misses LaTeX's [, *, | and --.
"""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, is_dataclass
from typing import NamedTuple

import numpy as np

from ..envs.rules import Rules
from ..support.checks import printable
from ..support.system import versions
from .stats import Interval

FORMAT_VERSION = 1
ILLEGAL_HEADINGS = {
    "random": "Illegal answers (a random move instead)",
    "forfeit": "Illegal answers (the game forfeited)",
}

Fields = dict[str, object]
"""A JSON object, or a row of a CSV file."""


class Grid(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = str | Grid


_LATEX = str.maketrans(
    {
        **{letter: f"\\{letter}" for letter in "&%$#_{}"},
        **{letter: f"{{{letter}}}" for letter in "[]*"},  # at the start of a row, \\ would take them as its own
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def as_markdown(blocks: Iterable[Block]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", printable(text).strip())

    def table(grid: Grid) -> str:
        head, *rows = (f"| {' | '.join(map(escaped, row))} |" for row in (grid.headings, *grid.rows))
        return "\n".join([head, "|---" * len(grid.headings) + "|", *rows])

    return "\n\n".join(table(block) if isinstance(block, Grid) else escaped(block) for block in blocks) + "\n"


def as_latex(blocks: Iterable[Block]) -> str:
    """Each table as a `tabular`, which needs no package. Paragraphs become comments, from which to write a caption."""

    def escaped(text: str) -> str:
        text = re.sub("-(?=-)", "-{}", printable(text).strip().translate(_LATEX))  # -- would be one long dash
        return re.sub(r"(?<![^ (])-(?=\d)", "$-$", text)

    def table(grid: Grid) -> str:
        head, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in (grid.headings, *grid.rows))
        begin = rf"\begin{{tabular}}{{l{'r' * (len(grid.headings) - 1)}}}"
        return "\n".join([begin, r"\hline", head, r"\hline", *rows, r"\hline", r"\end{tabular}"])

    return "\n\n".join(table(block) if isinstance(block, Grid) else f"% {escaped(block)}" for block in blocks) + "\n"


def as_html(blocks: Iterable[Block]) -> str:
    def tagged(tag: str, text: str) -> str:
        return f"<{tag}>{html.escape(printable(text))}</{tag}>"

    def row(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(tagged(tag, cell) for cell in cells)}</tr>"

    def table(grid: Grid) -> str:
        body = "".join(row("td", cells) for cells in grid.rows)
        return f"<table><thead>{row('th', grid.headings)}</thead><tbody>{body}</tbody></table>"

    parts = (table(block) if isinstance(block, Grid) else tagged("p", block) for block in blocks)
    # Without these classes, a notebook would set what lies between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Report:
    """A result. The terminal, notebooks, Markdown, LaTeX, JSON and CSV all get it from these three methods."""

    def blocks(self) -> list[Block]:
        """The paragraphs and tables that people read."""
        raise NotImplementedError

    def as_dict(self) -> Fields:
        """The object in its JSON file."""
        raise NotImplementedError

    def rows(self) -> list[Fields]:
        """The rows of its CSV file."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return as_html(self.blocks())


def pick(source: object, *names: str) -> Fields:
    """Some attributes, as JSON holds them: a dataclass as an object, and an array as lists, with null for NaN."""

    def plain(value: object) -> object:
        if isinstance(value, np.ndarray):
            return np.ma.masked_invalid(value).tolist()
        return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value

    return {name: plain(getattr(source, name)) for name in names}


def with_interval(name: str, value: float | None, interval: Interval | None) -> Fields:
    """The three CSV columns of a figure."""
    low, high = (None, None) if interval is None else interval
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def provenance(sha256: dict[str, str]) -> Fields:
    """The keys that end a JSON file: what a repeat needs besides the arguments."""
    return {"format_version": FORMAT_VERSION, "sha256": sha256, "versions": versions()}


def version_columns() -> Fields:
    return {"chupate_dos": versions()["chupate-dos"], "format_version": FORMAT_VERSION}


def estimate(value: float, interval: Interval | None, spec: str) -> str:
    """A figure and its interval, if it has one, each in a format such as "+.2f"."""
    return f"{value:{spec}}" + ("" if interval is None else f" ({interval[0]:{spec}} to {interval[1]:{spec}})")


def percent(rate: float, interval: Interval | None) -> str:
    return estimate(rate, interval, ".1%")


def points(difference: float, interval: Interval | None) -> str:
    """A difference of two rates, in percentage points."""
    return estimate(100 * difference, interval and (100 * interval[0], 100 * interval[1]), "+.2f")


def verdict(name: str, reference: str, difference: float, ci95: Interval, spec: str = ".1f") -> str:
    """Whether one win rate really differs from a `reference`, given the first less the second."""
    low, high = ci95
    if low <= 0 <= high:
        return (
            f"No real difference shows: {name} is between {100 * abs(low):{spec}} points below {reference} "
            f"and {100 * high:{spec}} above. More games would narrow that."
        )
    side = "above" if low > 0 else "below"
    return (
        f"The difference is real: {name} is {100 * abs(difference):{spec}} points {side} {reference}, "
        f"and the whole 95% interval is {side} it."
    )


def out_of(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / max(total, 1):.1%})"


def table_in_words(rules: Rules) -> str:
    """The number of players, and every rule that is not at its default."""
    unusual = [(name, value) for name, value in vars(rules).items() if value != getattr(Rules, name)]
    options = [name if value is True else f"{name} {value or 'off'}" for name, value in unusual if name != "players"]
    return ", ".join([f"{rules.players} players", *options])


def par_in_words(par: float, *even_shares: float) -> str:
    """The sentence that says what to compare win rates with, given the even share of each set of games."""
    low, high = f"{min(even_shares):.1%}", f"{max(even_shares):.1%}"
    if low == f"{par:.1%}":
        return f"Par is {low}."
    return f"Nobody wins a cut-off game, so an even share is {low if low == high else f'{low} to {high}, by pairing'}."
