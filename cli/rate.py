from dataclasses import dataclass
from functools import partial

from ..arena.rating import rate
from ..support.checks import InputError
from .options import OneAgent, TestOptions, holds_games, read_agents, refuse_playing_flags
from .output import save_and_show

_FILES = "rating.json", "rating.csv"


@dataclass(frozen=True, kw_only=True)
class Options(TestOptions):
    """Estimate from an agent's moves, or a person's, how many points a game it gains or gives up beside ppo.

    The luck of the cards drops out, so it needs far fewer games than `chupate eval`.
    """

    agent: OneAgent
    """An agent, which plays against ppo. With --name, a folder of saved games, or one of them."""
    name: str | None = None
    """Whose moves to rate in the saved games."""
    games: int | None = None
    """Rounded up to whole deals. By default 300, or with --sequential 15,000 at most."""
    judge: str | None = None
    """The search that values the moves, whose network is the baseline: search-v1, or for house rules on ppo-house."""


def main(options: Options, typed: set[str]) -> None:
    judges = [] if options.judge is None else [options.judge]
    if options.name is None:
        if holds_games(options.agent):
            raise InputError(f"{options.agent} is no agent. To rate saved games, add --name and a player's name.")
        agent, *judge = read_agents([options.agent, *judges], options.network)
        work = partial(rate, agent, options.rules, options.games)
    else:
        refuse_playing_flags(typed, "--name")
        judge, work = read_agents(judges, options.network), partial(rate, options.agent, name=options.name)
    work = partial(work, judge=next(iter(judge), None), **options.test_keywords)
    save_and_show(work, "games", options, [*_FILES, "games"] if options.name is None else _FILES)
