"""What all results share: a way to describe themselves, and the wording of figures."""

from dataclasses import asdict, fields, is_dataclass

import numpy as np

from ..envs.rules import Rules
from ..support.formats import Block, as_html
from ..support.system import versions
from .stats import Interval

FORMAT_VERSION = 1
ALL_CUT_OFF = "Every game was cut off, so nobody won any. Raise --max-steps."
ILLEGAL_HEADINGS = {
    "random": "Illegal answers (a random move instead)",
    "forfeit": "Illegal answers (the game forfeited)",
}

Fields = dict[str, object]
"""A JSON object, or a row of a CSV file."""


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
    unusual = [field.name for field in fields(rules)[1:] if getattr(rules, field.name) != field.default]
    options = [name if getattr(rules, name) is True else f"{name} {getattr(rules, name)}" for name in unusual]
    return ", ".join([f"{rules.players} players", *options])


def par_in_words(par: float, *even_shares: float) -> str:
    """The sentence that says what to compare win rates with, given the even share of each set of games."""
    low, high = f"{min(even_shares):.1%}", f"{max(even_shares):.1%}"
    if low == f"{par:.1%}":
        return f"Par is {low}."
    return f"Nobody wins a cut-off game, so an even share is {low if low == high else f'{low} to {high}, by pairing'}."
