"""chupate tournament"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from ..arena.plots import plot_tournament
from ..arena.reports import as_json
from ..arena.tournament import Tournament, entrants, tournament
from ..envs.rules import Rules
from ..support.files import csv_text, unused_folder, write_file
from .agent_options import Networks, read_agents
from .eval import table_in_words
from .output import Count, claim, counting, parse, print_table

_FILES = "tournament.json", "tournament.csv", "tournament.png"


@dataclass(frozen=True)
class Options:
    """Play all pairs of some agents on the same deals, and rate them."""

    agents: Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="A B [C ...]")]
    """Any agents. A run folder alone, or RUN/snapshots among others, stands for ten of its snapshots."""
    rules: Rules
    network: Networks = ()
    games: Count = 10_000
    """Games for each pairing."""
    seed: int = 0
    """Governs the deals, the agents' own chance and the bootstrap."""
    workers: int | None = None
    """Local processes: by default, one for each core. It changes no figure."""
    ray: str | None = None
    """Run on the Ray cluster at this address instead."""
    json: bool = False
    """Print one JSON object and nothing else."""
    out: Path | None = None
    """The folder for the JSON, the CSV and the picture. By default, a new one under runs/tournaments/."""


def main(arguments: Sequence[str]) -> None:
    options = parse(Options, "tournament", arguments)
    sources = read_agents(entrants(options.agents), options.network)
    claim(options.out, *_FILES)
    with counting("pairings") as progress:
        played = tournament(sources, options.rules, options.games, options.seed, options.workers, options.ray, progress)
    report = as_json(played.report())
    if options.json:
        print(report, end="")
    else:
        show(played)

    out = options.out or unused_folder("runs/tournaments")
    write_file(out / _FILES[0], report)
    write_file(out / _FILES[1], csv_text(played.rows()))
    plot_tournament(played, out / _FILES[2])
    if not options.json:
        print(f"The figures with their intervals, and a picture, are in {out}.")


def show(played: Tournament) -> None:
    print(f"{table_in_words(played.rules)}: {played.games:,} games a pairing, seed {played.seed}.")
    print(f"Each row's rating, and its win rate (%) among the column's agent. Par is {1 / played.rules.players:.1%}.\n")
    order, labels, rows = played.ranking, played.labels, []
    for rank, one in enumerate(order, 1):
        low, high = played.ratings_ci95[one]
        rates = ["" if one == other else f"{100 * played.win_rates[one, other]:.1f}" for other in order]
        rows.append([f"{rank}. {labels[one]}", f"{played.ratings[one]:+.0f} ({low:+.0f} to {high:+.0f})", *rates])
    print_table(["Agent", "Elo (95% interval)", *(str(rank + 1) for rank in range(len(order)))], rows)
