from dataclasses import dataclass
from pathlib import Path

import tyro

from ..arena.reports import provenance
from ..arena.reviewing import REVIEWER, review
from ..arena.runner.identity import input_hashes
from ..envs.history import History
from ..envs.records import load_record
from ..envs.rules import house_rules
from ..support.files import read_text
from .options import Networks, read_agents
from .output import print_result
from .stderr import stdout_to_stderr


@dataclass(frozen=True)
class Options:
    """Go through a game from one seat's own knowledge: each choice, the best one, and what it cost.

    If the game stops where that seat is to act, it also advises on the next move.
    """

    file: tyro.conf.Positional[Path]
    """A record, from `chupate eval --records` or `chupate play`, or a history written by hand."""
    seat: int | None = None
    """Whose play to review. By default seat 0 of a record, or a history's own seat."""
    agent: str = REVIEWER
    """The search that judges. More deals, as in search-8000, leave less noise."""
    network: Networks = ()
    seed: int = 0
    """Governs the search's guesses."""
    json: bool = False
    """Print one JSON object and nothing else."""


def main(options: Options, typed: set[str]) -> None:
    if read_text(options.file).lstrip().startswith(("{", "[")):
        game, names = load_record(options.file)
        history = game.seen_by(options.seat or 0)
        who = f"{names[history.seat]}, in seat {history.seat}"
    else:
        history = History.load(options.file)
        who = f"Seat {history.seat}"
    (source,) = read_agents([options.agent], options.network)
    source = (house_rules(history.rules) and source.house) or source
    with stdout_to_stderr():
        result = review(history, options.seat, agent=source, seed=options.seed)
    heading = f"{who}, reviewed by {source.name}. The chances are of winning, from what that seat knew."
    blocks = [heading, *result.blocks()[1:]]
    if not result.advice and not (now := history.imagine(0)).over:
        blocks.append(f"Seat {now.seat} is to act, so there is no move to advise on.")
    about = {"agent": source.name, "seed": options.seed} | provenance(input_hashes([source.name], [source]))
    print_result("json" if options.json else "text", blocks, result.as_dict() | about)
