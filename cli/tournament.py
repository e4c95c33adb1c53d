from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..agents.loading import SNAPSHOTS, snapshots
from ..arena.round_robin import GAMES, tournament
from ..support.checks import InputError
from ..support.files import expand_home
from ..support.system import thread_count
from .options import Agents, PlayOptions, read_agents
from .output import Output, save_and_show

MAX_SNAPSHOTS = 10
_FILES = "tournament.json", "tournament.csv", "tournament.png"


@dataclass(frozen=True, kw_only=True)
class Options(PlayOptions, Output):
    """Play all pairs of some agents on the same deals, and rate them."""

    agents: Agents
    """Any agents. A run folder alone, or RUN/snapshots among others, stands for ten of its snapshots."""
    games: int = GAMES
    """Games for each pairing."""
    out: Path | None = None
    """The folder for the JSON, the CSV and the picture. By default, a new one under runs/tournaments/."""


def main(options: Options, typed: set[str]) -> None:
    if "workers" in typed:  # so that a wrong count is refused by the name that was typed
        thread_count(options.threads, "workers")
    sources = read_agents(_with_snapshots(options.agents), options.network)
    play = partial(tournament, sources, options.rules, options.games, options.seed, **options.keywords)
    save_and_show(play, "pairings", options, _FILES, default_parent="runs/tournaments")


def _with_snapshots(names: Sequence[str]) -> list[str]:
    """A snapshots folder, or a run folder given alone, stands for up to MAX_SNAPSHOTS of its snapshots."""
    agents = []
    for name, path in zip(names, map(expand_home, names), strict=True):
        if not (path.is_dir() and (path.name == SNAPSHOTS or len(names) == 1)):
            agents.append(name)
            continue
        taken = snapshots(path.parent if path.name == SNAPSHOTS else path)
        if len(taken) < (2 if len(names) == 1 else 1):
            raise InputError(f"{name} holds too few snapshots. Train for longer, or with a smaller --snapshot-every.")
        evenly = np.linspace(0, len(taken) - 1, min(len(taken), MAX_SNAPSHOTS)).round().astype(int)
        agents += [str(taken[index][1]) for index in evenly]
    return agents
