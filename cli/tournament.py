"""chupate tournament"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from ..arena.display import tournament_blocks
from ..arena.plots import plot_tournament
from ..arena.round_robin import Tournament, entrants, tournament
from ..envs.rules import Rules
from ..support.files import csv_text, write_file
from ..support.formats import as_json
from .agent_options import Networks, read_agents
from .output import Format, chosen_style, counting, parse, print_result, save_and_show, table_fits

_FILES = "tournament.json", "tournament.csv", "tournament.png"


@dataclass(frozen=True)
class Options:
    """Play all pairs of some agents on the same deals, and rate them."""

    agents: Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="A B [C ...]")]
    """Any agents. A run folder alone, or RUN/snapshots among others, stands for ten of its snapshots."""
    rules: Rules
    network: Networks = ()
    games: int = 10_000
    """Games for each pairing."""
    seed: int = 0
    """Governs the deals, the agents' own chance and the bootstrap."""
    workers: int | None = None
    """Pairings to play at once: by default, one for each core. It changes no figure."""
    ray: str | None = None
    """Run on the Ray cluster at this address instead."""
    json: bool = False
    """Print one JSON object and nothing else."""
    format: Format = "text"
    out: Path | None = None
    """The folder for the JSON, the CSV and the picture. By default, a new one under runs/tournaments/."""


def main(arguments: Sequence[str]) -> None:
    options = parse(Options, "tournament", arguments)
    style = chosen_style(options.format, options.json)
    sources = read_agents(entrants(options.agents), options.network)

    def play() -> Tournament:
        with counting("pairings") as progress:
            return tournament(
                sources, options.rules, options.games, options.seed, options.workers, options.ray, progress
            )

    def show(played: Tournament) -> None:
        blocks = tournament_blocks(played, fits=lambda grid: style != "text" or table_fits(grid))
        print_result(style, blocks, played.report())

    save_and_show(play, _save, show, options.out, _FILES, style, otherwise_under="runs/tournaments")


def _save(played: Tournament, out: Path) -> None:
    write_file(out / _FILES[0], as_json(played.report()))
    write_file(out / _FILES[1], csv_text(played.rows()))
    plot_tournament(played, out / _FILES[2])
