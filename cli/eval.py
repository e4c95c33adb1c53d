"""chupate eval"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from ..arena.display import result_blocks
from ..arena.evaluation import MAX_KEPT, Result, evaluate
from ..arena.reports import result_report, result_rows
from ..envs.records import save_record
from ..envs.rules import Rules
from ..support.checks import InputError, whole
from ..support.files import csv_text, write_file
from ..support.formats import as_json
from .agent_options import Networks, read_agents, seated_against
from .output import Format, chosen_style, counting, given, parse, print_result, save_and_show

FILES = "result.json", "result.csv"


@dataclass(frozen=True)
class Options:
    """Play one A against a table of Bs, or a mixed table with one agent for each seat.

    Every deal is played with A in every seat.
    """

    agents: Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="A B [C ...]")]
    """Names, checkpoints, run folders, file.py:name, module:name or sb3:model.zip."""
    rules: Rules
    network: Networks = ()
    games: int = 20_000
    """Rounded up to whole deals."""
    matches: int | None = None
    """Play this many whole matches instead."""
    seed: int = 0
    """Governs the deals and the agents' own chance."""
    threads: int | None = None
    """The most cores to use. It changes no figure."""
    ray: str | None = None
    """Play on the Ray cluster at this address. It changes no figure."""
    json: bool = False
    """Print one JSON object and nothing else."""
    format: Format = "text"
    out: Path | None = None
    """Write result.json and result.csv to this folder."""
    records: int = 0
    """Also save this many games there, up to 1,000, for `chupate replay`."""


def main(arguments: Sequence[str]) -> None:
    options = parse(Options, "eval", arguments)
    if len(options.agents) < 2:
        raise InputError("Name two agents at least, as in: chupate eval ppo heuristic")
    if whole("--records", options.records, 0, MAX_KEPT) and options.out is None:
        raise InputError("--records needs a folder to save them in: add --out DIR.")
    if {"games", "matches"} <= given(arguments):
        raise InputError("Give --games or --matches, not both.")
    style = chosen_style(options.format, options.json)
    first, *others = read_agents(options.agents, options.network)
    opponents, rules = seated_against(others, options.rules, arguments)

    def play() -> Result:
        with counting("games") as progress:
            return evaluate(
                first,
                opponents,
                rules,
                options.games,
                options.seed,
                matches=options.matches,
                keep=options.records,
                threads=options.threads,
                progress=progress,
                processes=options.ray is None,
                ray=options.ray,
            )

    def show(result: Result) -> None:
        print_result(style, result_blocks(result), result_report(result))

    save_and_show(play, save, show, options.out, [*FILES, "games"], style)


def save(result: Result, out: Path) -> None:
    """Write result.json, result.csv and any kept games to a folder."""
    write_file(out / FILES[0], as_json(result_report(result)))
    write_file(out / FILES[1], csv_text(result_rows(result)))
    for number, (game, names) in enumerate(result.kept, 1):
        save_record(game, out / "games" / f"{number:04d}.json", names)
