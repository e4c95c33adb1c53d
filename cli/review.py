"""chupate review"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tyro

from ..arena.identity import input_hashes
from ..arena.reports import as_json, provenance
from ..arena.reviewing import COSTLIEST, REVIEWER, Decision, Review, review
from ..envs.core.cards import action_name
from ..envs.history import History
from ..envs.records import load_record
from ..support.files import read_text
from .agent_options import Networks, read_agents
from .output import asides, parse, print_table, print_text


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


def main(arguments: Sequence[str]) -> None:
    options = parse(Options, "review", arguments)
    if read_text(options.file).lstrip().startswith(("{", "[")):
        game, names = load_record(options.file)
        history = game.seen_by(options.seat or 0)
        who = f"{names[history.seat]}, in seat {history.seat}"
    else:
        history = History.load(options.file)
        who = f"Seat {history.seat}"
    (source,) = read_agents([options.agent], options.network)
    with asides():
        found = review(history, options.seat, agent=source, seed=options.seed)
    if options.json:
        about = {"agent": source.name, "seed": options.seed} | provenance(input_hashes([source.name], [source]))
        print(as_json(_report(found) | about), end="")
        return
    print_text(f"{who}, reviewed by {source.name}. The chances are of winning, from what that seat knew.")
    print()
    _show_decisions(found)
    if found.advice:
        print()
        _show_advice(found.advice)
    elif not (now := history.imagine(0)).over:
        print_text(f"Seat {now.seat} is to act, so there is no move to advise on.")


def _report(found: Review) -> dict[str, Any]:
    def entry(decision: Decision) -> dict[str, Any]:
        names = ("number", "action", "best", "chance", "cost", "mistake", "values", "errors")
        return {name: getattr(decision, name) for name in names}

    return {
        "seat": found.seat,
        "decisions": [entry(each) for each in found.decisions],
        "total": found.total,
        "advice": found.advice and entry(found.advice),
    }


def _show_decisions(found: Review) -> None:
    if not found.decisions:
        print_text("It has made no move that was not forced.")
        return
    rows = [
        [
            str(each.number),
            *(
                cell
                for action in (each.action, each.best)
                for cell in (action_name(action), f"{each.values[action]:.1%}")
            ),
            f"{100 * each.cost:.1f}" if each.cost else "",
            "mistake" if each.mistake else "within the noise" if each.cost else "",
        ]
        for each in found.decisions
    ]
    print_table(["Move", "Played", "Chance", "Best", "Chance", "Cost", ""], rows)
    if not found.mistakes:
        print_text("No move was clearly a mistake.")
        return
    print_text("The costliest moves:")
    for each in found.mistakes[:COSTLIEST]:
        instead = f"{action_name(each.action)} in place of {action_name(each.best)}"
        print_text(f"  Move {each.number}: {instead}, {100 * each.cost:.1f} points.")
    mistakes = f"{len(found.mistakes)} mistake{'s' * (len(found.mistakes) > 1)}"
    print_text(f"In all, {mistakes} in {len(found.decisions)} choices cost {100 * found.total:.1f} points.")


def _show_advice(advice: Decision) -> None:
    rows = [
        [action_name(action), f"{chance:.1%}", _verdict(replace(advice, action=action))]
        for action, chance in advice.values.items()
    ]
    print_table(["Next move", "Chance", ""], rows)
    print_text(f"Advice: {action_name(advice.best)}.")


def _verdict(decision: Decision) -> str:
    return "best" if decision.action == decision.best else "worse" if decision.mistake else "within the noise"
