"""chupate rate"""

import os
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import tyro

from ..agents.loading import AGENT_FILE, BUILT_IN
from ..arena.rating import DEFAULT_GAMES, rate
from ..support.checks import InputError
from ..support.files import expand_home
from .options import ArenaOptions, read_agents
from .output import save_and_show

_FILES = "rating.json", "rating.csv"


@dataclass(frozen=True, kw_only=True)
class Options(ArenaOptions):
    """Estimate from an agent's moves, or a person's, how many points a game it gains or gives up beside ppo.

    The luck of the cards drops out, so it needs far fewer games than `chupate eval`.
    """

    agent: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="A")]
    """An agent, which plays against ppo. With --name, a folder of saved games, or one of them."""
    name: str | None = None
    """Whose moves to rate in the saved games."""
    games: int = DEFAULT_GAMES
    """Rounded up to whole deals."""
    judge: str | None = None
    """The search that values the moves, whose network is the baseline: search-v1, or for house rules on ppo-house."""


def main(options: Options, typed: set[str]) -> None:
    judges = [] if options.judge is None else [options.judge]
    if options.name is None:
        if _holds_games(options.agent):
            raise InputError(f"{options.agent} is no agent. To rate saved games, add --name and a player's name.")
        agent, *judge = read_agents([options.agent, *judges], options.network)
        work = partial(rate, agent, options.rules, options.games)
    elif flags := typed & {"games", "concurrency", "on_illegal", *vars(options.rules)}:
        raise InputError(f"--{min(flags).replace('_', '-')} is for games yet to be played, so it goes without --name.")
    else:
        judge, work = read_agents(judges, options.network), partial(rate, options.agent, name=options.name)
    work = partial(work, seed=options.seed, judge=next(iter(judge), None), **options.keywords)
    save_and_show(work, "games", options, [*_FILES, "games"] if options.name is None else _FILES)


def _holds_games(name: str) -> bool:
    path = expand_home(name)
    is_agent = name in BUILT_IN or os.path.exists(path / AGENT_FILE)  # noqa: PTH110 (never raises)
    return not is_agent and (path.suffix == ".json" or any(path.glob("*.json")))
