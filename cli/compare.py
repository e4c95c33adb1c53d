"""chupate compare"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from ..arena.comparison import Comparison, compare
from ..arena.display import comparison_blocks
from ..arena.reports import comparison_report, comparison_row
from ..envs.rules import Rules
from ..support.files import csv_text, write_file
from ..support.formats import as_json
from .agent_options import Networks, read_agents, seated_against
from .output import Format, chosen_style, counting, parse, print_result, save_and_show

_FILES = "comparison.json", "comparison.csv"


@dataclass(frozen=True)
class Options:
    """Play A and B against the same opponents on the same deals, and give A minus B with a paired interval."""

    a: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="A")]
    """A name, a checkpoint, a run folder, file.py:name, module:name or sb3:model.zip."""
    b: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="B")]
    """The agent to compare it with."""
    rules: Rules
    against: Annotated[tuple[str, ...], tyro.conf.arg(metavar="C [D ...]")] = ("heuristic",)
    """The agent in all the other seats, or one for each."""
    network: Networks = ()
    games: int = 20_000
    """For each of A and B, rounded up to whole deals."""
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
    """Write comparison.json and comparison.csv to this folder."""


def main(arguments: Sequence[str]) -> None:
    options = parse(Options, "compare", arguments)
    style = chosen_style(options.format, options.json)
    a, b, *others = read_agents([options.a, options.b, *options.against], options.network)
    against, rules = seated_against(others, options.rules, arguments)

    def play() -> Comparison:
        with counting("games") as progress:
            return compare(
                a,
                b,
                against,
                rules,
                options.games,
                options.seed,
                threads=options.threads,
                progress=progress,
                processes=options.ray is None,
                ray=options.ray,
            )

    def show(found: Comparison) -> None:
        print_result(style, comparison_blocks(found), comparison_report(found))

    save_and_show(play, _save, show, options.out, _FILES, style)


def _save(found: Comparison, out: Path) -> None:
    write_file(out / _FILES[0], as_json(comparison_report(found)))
    write_file(out / _FILES[1], csv_text([comparison_row(found)]))
