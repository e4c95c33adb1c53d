from dataclasses import dataclass
from functools import partial
from typing import Annotated

import tyro

from ..arena.comparison import compare
from .options import TestOptions, read_agents, seated_against
from .output import save_and_show


@dataclass(frozen=True, kw_only=True)
class Options(TestOptions):
    """Play A and B against the same opponents on the same deals, and give A minus B with a paired interval."""

    a: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="A")]
    """A name, a checkpoint, a run folder, file.py:name, module:name or sb3:model.zip."""
    b: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="B")]
    """The agent to compare it with."""
    against: Annotated[tuple[str, ...], tyro.conf.arg(metavar="C [D ...]")] = ("heuristic",)
    """The agent in all the other seats, or one for each."""
    games: int | None = None
    """For each of A and B, rounded up to whole deals. By default 20,000, or with --sequential a million at most."""
    fixed_order: bool = False
    """Keep the opponents in the listed order round the table. The deal still rotates."""


def main(options: Options, typed: set[str]) -> None:
    a, b, *others = read_agents([options.a, options.b, *options.against], options.network)
    against, rules = seated_against(others, options.rules, typed)
    play = partial(compare, a, b, against, rules, options.games, fixed_order=options.fixed_order)
    save_and_show(partial(play, **options.test_keywords), "games", options, ["comparison.json", "comparison.csv"])
