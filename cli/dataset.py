from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..arena.datasets import dataset
from ..support.checks import InputError
from .options import Agents, PlayOptions, holds_games, read_agents, refuse_playing_flags, seated_against
from .stderr import counting


@dataclass(frozen=True, kw_only=True)
class Options(PlayOptions):
    """Write whole games as Parquet, with a row for each real decision."""

    agents: Agents
    """Agents, who play as in `chupate eval`. One alone takes every seat. Or a folder of records."""
    out: Path
    """The new file, such as games.parquet."""
    games: int | None = None
    """Rounded up to whole deals. By default 20,000."""
    text: bool = False
    """Add each decision's prompt and written history."""
    judge: str | None = None
    """A search, such as search-v1-64, which adds each action's chance of winning."""
    overwrite: bool = False
    """Replace the file if it exists."""


def main(options: Options, typed: set[str]) -> None:
    if not options.agents:
        raise InputError("Name an agent or a folder of records, as in: chupate dataset ppo --out games.parquet")
    are_saved = len(options.agents) == 1 and holds_games(options.agents[0])
    names = [] if are_saved else options.agents
    agents = read_agents([*names, *filter(None, [options.judge])], options.network)
    write = partial(dataset, out=options.out, text=options.text, judge=agents.pop() if options.judge else None)
    if are_saved:
        refuse_playing_flags(typed, "a folder of records")
        write = partial(write, options.agents[0])
    else:
        write = partial(write, agents, seated_against(agents[1:] or agents, options.rules, typed)[1], options.games)
    with counting("games") as progress:
        rows = write(seed=options.seed, overwrite=options.overwrite, progress=progress, **options.keywords)
    print(f"Wrote {rows:,} decisions to {options.out}.")
