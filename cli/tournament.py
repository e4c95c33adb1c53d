"""chupate tournament"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import tyro

from ..arena.plots import plot_tournament
from ..arena.reports import as_json, par_in_words, table_in_words
from ..arena.tournament import Tournament, entrants, tournament
from ..envs.rules import Rules
from ..support.files import csv_text, unused_folder, write_file
from .agent_options import Networks, read_agents
from .output import claimed, counting, parse, print_table, print_text, table_fits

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
    out: Path | None = None
    """The folder for the JSON, the CSV and the picture. By default, a new one under runs/tournaments/."""


def main(arguments: Sequence[str]) -> None:
    options = parse(Options, "tournament", arguments)
    sources = read_agents(entrants(options.agents), options.network)
    with claimed(options.out, *_FILES):
        with counting("pairings") as progress:
            played = tournament(
                sources, options.rules, options.games, options.seed, options.workers, options.ray, progress
            )
        try:
            out = options.out or unused_folder("runs/tournaments")
            save(played, out)
        except OSError:
            show(played, options.json)  # the only copy there will be
            raise
    show(played, options.json)
    if not options.json:
        print_text(f"The figures with their intervals, and a picture, are in {out}.")


def save(played: Tournament, out: Path) -> None:
    write_file(out / _FILES[0], as_json(played.report()))
    write_file(out / _FILES[1], csv_text(played.rows()))
    plot_tournament(played, out / _FILES[2])


def show(played: Tournament, json: bool) -> None:
    if json:
        print(as_json(played.report()), end="")
        return
    print_text(f"{table_in_words(played.rules)}: {played.games:,} games a pairing, seed {played.seed}.")
    if played.cut_off:
        finished = played.total_games - played.cut_off
        ratings_rest = f"The ratings rest on the other {finished:,}." if finished else "Raise --max-steps."
        print_text(f"{played.cut_off:,} of all {played.total_games:,} games were cut off. {ratings_rest}")
    par = par_in_words(1 / played.rules.players, np.nanmin(played.even_shares), np.nanmax(played.even_shares))
    print_text(f"Each row's rating, and its win rate (%) among the column's agent. {par}")
    print()

    order, labels, ratings, rates = played.ranking, played.labels, [], []
    ranks = [str(rank + 1) for rank in range(len(order))]
    for rank, one in zip(ranks, order, strict=True):
        low, high = played.ratings_ci95[one]
        ratings.append([f"{rank}. {labels[one]}", f"{played.ratings[one]:+.0f} ({low:+.0f} to {high:+.0f})"])
        rates.append(["" if one == other else f"{100 * played.win_rates[one, other]:.1f}" for other in order])
    headings, joined = ["Agent", "Elo (95% interval)"], [a + b for a, b in zip(ratings, rates, strict=True)]
    if table_fits(headings + ranks, joined):
        print_table(headings + ranks, joined)
    else:
        print_table(headings, ratings)
        print_table(["", *ranks], [[f"{rank}.", *row] for rank, row in zip(ranks, rates, strict=True)])
