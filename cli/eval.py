"""chupate eval"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import tyro

from ..arena.evaluation import MAX_KEPT, Result, Standing, evaluate
from ..arena.reports import as_json, par_in_words, percent, result_report, result_rows, table_in_words, verdict
from ..arena.stats import Interval
from ..arena.style import HABITS
from ..envs.records import save_record
from ..envs.rules import Rules
from ..support.checks import InputError, whole
from ..support.files import csv_text, write_file
from .agent_options import Networks, read_agents
from .output import claimed, counting, given, parse, print_table, print_text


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
    first, *others = read_agents(options.agents, options.network)
    rules = options.rules
    if len(others) > 1 and "players" not in given(arguments):
        rules = replace(rules, players=len(options.agents))

    with claimed(options.out, "result.json", "result.csv", "games"):
        with counting("games") as progress:
            result = evaluate(
                first,
                others if len(others) > 1 else others[0],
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
        try:
            if options.out:
                save(result, options.out)
        except OSError:
            show(result, options.json)  # the only copy there will be
            raise
    show(result, options.json)
    if options.out and not options.json:
        print(f"\nSaved in {options.out}.")


def save(result: Result, out: Path) -> None:
    """Write result.json, result.csv and any kept games to a folder."""
    write_file(out / "result.json", as_json(result_report(result)))
    write_file(out / "result.csv", csv_text(result_rows(result)))
    for number, (game, names) in enumerate(result.kept, 1):
        save_record(game, out / "games" / f"{number:04d}.json", names)


def show(result: Result, json: bool) -> None:
    if json:
        print(as_json(result_report(result)), end="")
        return
    standings, players = result.standings, result.rules.players
    matches = f" in {result.matches:,} matches" if result.matches else ""
    games = f"{result.games:,} games{matches}, {result.cut_off:,} cut off"
    print_text(f"{table_in_words(result.rules)}: {games}, seed {result.seed}.")
    print_text(f"{par_in_words(result.par, result.even_share)} Figures are for one seat, with 95% intervals.")
    print()

    def row(label: str, cell: Callable[[Standing], str]) -> list[str]:
        return [label, *map(cell, standings)]

    rows = [row("Games won", lambda each: percent(each.win_rate, each.ci95))]
    for seat in range(players):
        label = f"  {seat} after the mano" if seat else "  as the mano"
        rows.append([label, *(percent(each.by_position[seat], each.by_position_ci95[seat]) for each in standings)])
    if result.matches:
        rows.append(row("Matches won", lambda each: percent(each.match_rate or 0, each.match_ci95 or (0, 1))))
    rows.append(row("Glasses a game", lambda each: _amount(each.glasses, each.glasses_ci95)))
    rows.append(row("Drinks reward", lambda each: _amount(each.drinks_reward, each.drinks_reward_ci95)))
    print_table(["", *result.labels], rows)

    seen = [habit for habit in HABITS if any(each.style[habit]["chances"] for each in standings)]
    habits = [[HABITS[habit], *(_share(**each.style[habit]) for each in standings)] for habit in seen]
    if habits:
        print_table(["Style, out of its chances", *result.labels], habits)
    print_text(verdict(result))


def _amount(value: float, interval: Interval | None) -> str:
    return f"{value:.2f} ({interval[0]:.2f} to {interval[1]:.2f})" if interval else f"{value:.2f}"


def _share(times: int, chances: int) -> str:
    return f"{times / chances:.1%} of {chances:,}" if chances else "no chances"
