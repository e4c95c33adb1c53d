from dataclasses import dataclass
from functools import partial

from ..arena.evaluation import MAX_KEPT, evaluate
from ..support.checks import InputError, whole
from .options import Agents, TestOptions, read_agents, seated_against
from .output import save_and_show

FILES = "result.json", "result.csv"


@dataclass(frozen=True, kw_only=True)
class Options(TestOptions):
    """Play one A against a table of Bs, or a mixed table with one agent for each seat.

    Every deal is played with A in every seat.
    """

    agents: Agents
    """A and B, or one for each seat: names, checkpoints, run folders, file.py:name, module:name or sb3:model.zip."""
    games: int | None = None
    """Rounded up to whole deals. By default 20,000, or with --sequential a million at most."""
    matches: int | None = None
    """Play this many whole matches instead."""
    records: int = 0
    """Also save this many games under --out, up to 1,000, for `chupate replay`."""
    fixed_order: bool = False
    """Keep the agents in the listed order round the table. The deal still rotates."""


def main(options: Options, typed: set[str]) -> None:
    if whole("--records", options.records, 0, MAX_KEPT) and options.out is None:
        raise InputError("--records needs a folder to save them in: add --out DIR.")
    if {"games", "matches"} <= typed:
        raise InputError("Give --games or --matches, not both.")
    agents = read_agents(options.agents, options.network)
    opponents, rules = seated_against(agents[1:], options.rules, typed)
    play = partial(evaluate, agents[0], opponents, rules, options.games, **options.test_keywords)
    play = partial(play, matches=options.matches, keep=options.records, fixed_order=options.fixed_order)
    save_and_show(play, "games", options, [*FILES, "games"] if options.records else FILES)
