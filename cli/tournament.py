"""chupate tournament"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import tyro

from ..arena.display import tournament_blocks
from ..arena.round_robin import entrants, tournament
from ..support.cores import thread_count
from .agent_options import ArenaOptions, read_agents
from .parsing import given, parse
from .printing import table_fits
from .saving import save_and_show

_FILES = "tournament.json", "tournament.csv", "tournament.png"


@dataclass(frozen=True, kw_only=True)
class Options(ArenaOptions):
    """Play all pairs of some agents on the same deals, and rate them."""

    agents: Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="A B [C ...]")]
    """Any agents. A run folder alone, or RUN/snapshots among others, stands for ten of its snapshots."""
    games: int = 10_000
    """Games for each pairing."""
    out: Path | None = None
    """The folder for the JSON, the CSV and the picture. By default, a new one under runs/tournaments/."""


def main(arguments: Sequence[str]) -> None:
    options = parse(Options, "tournament", arguments)
    if "workers" in given(arguments):  # so that a wrong count is refused by the name that was typed
        thread_count(options.threads, "workers")
    sources = read_agents(entrants(options.agents), options.network)
    play = partial(tournament, sources, options.rules, options.games, **options.playing)
    blocks = partial(tournament_blocks, fits=lambda grid: options.style != "text" or table_fits(grid))
    save_and_show(play, "pairings", options, _FILES, blocks, otherwise_under="runs/tournaments", resumes=True)
